-- Makes the database and its three roles. Run it once with psql, as an administrator,
-- before the first `ticketsift migrate`. docs/operations.md says what each role is for.
\set ON_ERROR_STOP on

CREATE ROLE ticketsift_owner LOGIN;
CREATE ROLE ticketsift_app LOGIN;
CREATE ROLE ticketsift_analyst NOLOGIN;
-- An administrator who is no superuser needs this for what follows.
GRANT ticketsift_owner TO CURRENT_USER;

CREATE DATABASE ticketsift OWNER ticketsift_owner ENCODING 'UTF8' TEMPLATE template0;
\connect ticketsift
REVOKE ALL ON DATABASE ticketsift FROM PUBLIC;
GRANT CONNECT ON DATABASE ticketsift TO ticketsift_app, ticketsift_analyst;

-- Default privileges also cover the tables of later migrations and of new profiles.
ALTER DEFAULT PRIVILEGES FOR ROLE ticketsift_owner GRANT USAGE ON SCHEMAS TO ticketsift_app;
ALTER DEFAULT PRIVILEGES FOR ROLE ticketsift_owner GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO ticketsift_app;
-- Profiles' tables are in public. The ledger, which has the tickets' text, is in the schema ticketsift.
ALTER DEFAULT PRIVILEGES FOR ROLE ticketsift_owner IN SCHEMA public GRANT SELECT ON TABLES TO ticketsift_analyst;
