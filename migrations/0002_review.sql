-- What the review desk needs beside the ledger.

-- The open tickets again, packed close, so that filters and search never read the ledger.
CREATE TABLE ticketsift.queue (
    created_at timestamptz NOT NULL,
    profile    text COLLATE "C" NOT NULL,
    ticket_id  text COLLATE "C" NOT NULL,
    code       text COLLATE "C" NOT NULL,
    facets     text COLLATE "C", -- the ledger's, with its separator at both ends
    words      text COLLATE "C", -- the id, the text and the text values, in lower case
    PRIMARY KEY (profile, ticket_id)
);
CREATE INDEX queue_order ON ticketsift.queue (profile, created_at, ticket_id);

DO $$ BEGIN
    ALTER TABLE ticketsift.queue ALTER words SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;

CREATE VIEW ticketsift.queue_source AS
SELECT created_at, profile, ticket_id, code, U&'\001F' || facets || U&'\001F' AS facets,
    lower(concat_ws(' ', ticket_id, text, jsonb_path_query_array(data, 'strict $.** ? (@.type() == "string")')) COLLATE "default") AS words
FROM ticketsift.tickets WHERE open;

-- Who has a ticket before them. A claim lapses unless it is renewed.
CREATE TABLE ticketsift.claims (
    profile    text COLLATE "C" NOT NULL,
    ticket_id  text COLLATE "C" NOT NULL,
    session    text NOT NULL,
    reviewer   text NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (profile, ticket_id),
    FOREIGN KEY (profile, ticket_id) REFERENCES ticketsift.queue ON DELETE CASCADE
);

-- Every change to a ticket that is or was open, erasure included, makes a review event under the
-- ticket's lock. Following those events costs an ok ticket nothing.
CREATE FUNCTION ticketsift.requeue() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ticketsift.queue
    SELECT * FROM ticketsift.queue_source WHERE profile = NEW.profile AND ticket_id = NEW.ticket_id
    ON CONFLICT (profile, ticket_id) DO UPDATE
        SET (created_at, code, facets, words) = (excluded.created_at, excluded.code, excluded.facets, excluded.words);
    IF NOT FOUND THEN
        DELETE FROM ticketsift.queue WHERE profile = NEW.profile AND ticket_id = NEW.ticket_id;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER requeue AFTER INSERT ON ticketsift.outbox FOR EACH ROW WHEN (NEW.kind = 'review')
    EXECUTE FUNCTION ticketsift.requeue();

CREATE FUNCTION ticketsift.unqueue() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM ticketsift.queue q USING gone WHERE (q.profile, q.ticket_id) = (gone.profile, gone.ticket_id);
    RETURN NULL;
END $$;
CREATE TRIGGER unqueue AFTER DELETE ON ticketsift.tickets REFERENCING OLD TABLE AS gone
    EXECUTE FUNCTION ticketsift.unqueue();

INSERT INTO ticketsift.queue TABLE ticketsift.queue_source;

-- The greatest age that the input stream's backlog was seen to have, in each hour that had one.
CREATE TABLE ticketsift.backlog_peaks (
    profile text COLLATE "C" NOT NULL,
    hour    timestamptz NOT NULL,
    seconds bigint NOT NULL,
    PRIMARY KEY (profile, hour)
);
