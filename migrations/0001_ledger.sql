-- The ledger, and the tables that follow it by trigger, so that no writer can forget one.

CREATE TABLE ticketsift.profiles (
    name     text PRIMARY KEY,
    -- Every column that some version of the profile fills: {"column": {"field": …, "type": …}}.
    columns  jsonb NOT NULL DEFAULT '{}',
    -- The columns in ok_row_must_be_complete, if ticketsift created the table.
    required text[] NOT NULL DEFAULT '{}',
    results  boolean NOT NULL DEFAULT false
);

CREATE FUNCTION ticketsift.status_of(code text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN code IN ('ok', 'spot_check') THEN 'ok'
    WHEN code IN ('ungrounded', 'business_check', 'fact_check', 'truncated', 'reopened', 'low_confidence')
        THEN 'needs_review'
    ELSE 'failed' END;

-- A ticket's code: the model's outcome, as amended by facts and by people.
CREATE FUNCTION ticketsift.code_of(model_code text, fact_failed boolean, reopened boolean, decision text)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN decision IN ('accept', 'correct') THEN 'ok'
    WHEN model_code NOT IN ('ok', 'spot_check', 'low_confidence', 'truncated') THEN model_code
    WHEN fact_failed THEN 'fact_check'
    WHEN reopened AND model_code <> 'truncated' THEN 'reopened'
    ELSE model_code END;

CREATE TABLE ticketsift.tickets (
    profile      text COLLATE "C" NOT NULL,
    ticket_id    text COLLATE "C" NOT NULL,
    revision     integer NOT NULL DEFAULT 1,
    created_at   timestamptz NOT NULL DEFAULT now(),
    changed_at   timestamptz NOT NULL DEFAULT now(),

    -- The latest message. Pruning and erasure set message and text to NULL.
    updated_at   timestamptz,
    published_at timestamptz NOT NULL,
    sequence     bigint NOT NULL,
    text_hash    uuid NOT NULL,
    message      bytea,
    text         text,

    -- The model's outcome. The three JSON texts are not jsonb, which refuses some replies.
    version      integer NOT NULL,
    ask_hash     uuid NOT NULL,  -- of the prompt, the schema and the model
    judge_hash   uuid NOT NULL,  -- of the rules and thresholds
    call_key     uuid,           -- of the whole request, if its answers can serve another ticket
    forced       boolean NOT NULL,
    reasked      boolean NOT NULL,
    model_code   text NOT NULL,
    model        text NOT NULL,
    data         jsonb,
    errors       text,
    raw          text,
    attempts     text,
    facets       text,           -- the final data's countable values: field=value, joined by U+001F

    -- What happened to it afterwards.
    fact_errors  jsonb,
    reopened     boolean NOT NULL DEFAULT false,
    decision     text CHECK (decision IN ('accept', 'correct', 'dismiss')),
    decided_data jsonb,
    erased       boolean NOT NULL DEFAULT false,

    code   text NOT NULL GENERATED ALWAYS AS
        (ticketsift.code_of(model_code, fact_errors IS NOT NULL, reopened, decision)) STORED,
    -- Whether the ticket waits for a person.
    open   boolean NOT NULL GENERATED ALWAYS AS
        (decision IS NULL AND NOT erased AND (model_code <> 'ok' OR reopened OR fact_errors IS NOT NULL)) STORED,

    PRIMARY KEY (profile, ticket_id)
);
CREATE INDEX tickets_call_key ON ticketsift.tickets (call_key) WHERE call_key IS NOT NULL;

DO $$ BEGIN
    ALTER TABLE ticketsift.tickets ALTER message SET COMPRESSION lz4, ALTER text SET COMPRESSION lz4,
        ALTER data SET COMPRESSION lz4, ALTER raw SET COMPRESSION lz4, ALTER attempts SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL; -- a server built without lz4 keeps its slower default
END $$;

CREATE TABLE ticketsift.decisions (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    profile    text COLLATE "C" NOT NULL,
    ticket_id  text COLLATE "C" NOT NULL,
    revision   integer NOT NULL, -- the one that the person saw
    action     text NOT NULL CHECK (action IN ('accept', 'correct', 'dismiss', 'retry')),
    data       jsonb,
    note       text NOT NULL,
    decided_by text NOT NULL,
    decided_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX decisions_ticket ON ticketsift.decisions (profile, ticket_id);

-- Events that are committed and not yet published.
CREATE TABLE ticketsift.outbox (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    profile    text COLLATE "C" NOT NULL,
    kind       text COLLATE "C" NOT NULL CHECK (kind IN ('review', 'result')),
    event_id   uuid NOT NULL DEFAULT gen_random_uuid(),
    ticket_id  text COLLATE "C" NOT NULL,
    revision   integer NOT NULL,
    payload    text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (profile, kind, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);

-- Each ticket's latest review event that the stream has confirmed.
CREATE TABLE ticketsift.announcements (
    profile   text COLLATE "C" NOT NULL,
    ticket_id text COLLATE "C" NOT NULL,
    revision  integer NOT NULL,
    stream    text NOT NULL, -- its name and creation time: a stream that is made again is another stream
    PRIMARY KEY (profile, ticket_id)
);

-- Work that starts from the ledger and not from a message. Taking a job moves its due_at on.
CREATE TABLE ticketsift.jobs (
    id        bigint GENERATED BY DEFAULT AS IDENTITY UNIQUE,
    profile   text COLLATE "C" NOT NULL,
    ticket_id text COLLATE "C" NOT NULL,
    kind      text COLLATE "C" NOT NULL CHECK (kind IN ('heal', 'retry', 'fact')),
    fact      text NOT NULL DEFAULT '',
    due_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (profile, ticket_id, kind, fact)
);
CREATE INDEX jobs_due ON ticketsift.jobs (profile, kind, due_at);

-- Much-delivered messages that a replica has started on and not finished, and how often.
CREATE TABLE ticketsift.suspects (
    profile      text NOT NULL,
    published_at timestamptz NOT NULL,
    sequence     bigint NOT NULL,
    strikes      integer NOT NULL,
    PRIMARY KEY (profile, published_at, sequence)
);

-- How far the workers have read an input stream, and the stretches that left it before they had.
CREATE TABLE ticketsift.checkpoints (
    profile  text NOT NULL,
    stream   text NOT NULL,
    sequence bigint NOT NULL,
    PRIMARY KEY (profile, stream)
);
CREATE TABLE ticketsift.gaps (
    profile  text NOT NULL,
    stream   text NOT NULL,
    first    bigint NOT NULL,
    last     bigint NOT NULL,
    noted_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (profile, stream, first)
);

-- Counts by hour, so that no report reads the ledger. Writers append to tally_deltas, where they
-- never wait for each other, and housekeeping folds those into tally_totals. Read the view.
CREATE TABLE ticketsift.tally_deltas (
    profile text COLLATE "C" NOT NULL,
    hour    timestamptz NOT NULL,
    key     text COLLATE "C" NOT NULL,
    n       bigint NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE TABLE ticketsift.tally_totals (LIKE ticketsift.tally_deltas, PRIMARY KEY (profile, hour, key));
CREATE VIEW ticketsift.tallies AS TABLE ticketsift.tally_totals UNION ALL TABLE ticketsift.tally_deltas;

CREATE FUNCTION ticketsift.hour_of(moment timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN date_bin('1 hour', moment, '2000-01-01 00:00+00');

-- Adds the rows in "changed" to the tallies, with the sign in the trigger's argument.
-- code:… is the outcome before any person's decision. open:… has no hour, and is kept at the epoch.
CREATE FUNCTION ticketsift.tally() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ticketsift.tally_deltas
    SELECT g.profile, k.hour, k.key, sum(g.n) * TG_ARGV[0]::integer
    FROM (SELECT profile, ticketsift.hour_of(created_at) AS hour, model_code, fact_errors IS NOT NULL AS fact_failed,
                 reasked, code, open, facets, count(*) AS n
          FROM changed GROUP BY 1, 2, 3, 4, 5, 6, 7, 8) g,
    LATERAL (SELECT g.hour, 'code:' || ticketsift.code_of(g.model_code, g.fact_failed, false, NULL)
             UNION ALL SELECT g.hour, 'reasked' WHERE g.reasked
             UNION ALL SELECT 'epoch', 'open:' || g.code WHERE g.open
             UNION ALL SELECT g.hour, 'field:' || facet FROM string_to_table(g.facets, U&'\001F') facet) k (hour, key)
    GROUP BY 1, 2, 3;
    RETURN NULL;
END $$;
CREATE TRIGGER tally_insert AFTER INSERT ON ticketsift.tickets REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION ticketsift.tally('1');
CREATE TRIGGER tally_update_new AFTER UPDATE ON ticketsift.tickets REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION ticketsift.tally('1');
CREATE TRIGGER tally_update_old AFTER UPDATE ON ticketsift.tickets REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION ticketsift.tally('-1');
CREATE TRIGGER tally_delete AFTER DELETE ON ticketsift.tickets REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION ticketsift.tally('-1');

-- A revision is a change that a reviewer would want to see before deciding.
CREATE FUNCTION ticketsift.revise() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.revision := OLD.revision + 1;
    NEW.changed_at := now();
    RETURN NEW;
END $$;
CREATE TRIGGER revise BEFORE UPDATE ON ticketsift.tickets FOR EACH ROW
    WHEN ((NEW.text_hash, NEW.model_code, NEW.data, NEW.fact_errors, NEW.decision, NEW.decided_data, NEW.erased)
        IS DISTINCT FROM
          (OLD.text_hash, OLD.model_code, OLD.data, OLD.fact_errors, OLD.decision, OLD.decided_data, OLD.erased))
    EXECUTE FUNCTION ticketsift.revise();

-- Why a ticket has its code.
CREATE FUNCTION ticketsift.errors_of(errors text, fact_errors jsonb) RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(errors::jsonb, '[]') || coalesce(fact_errors, '[]');

CREATE FUNCTION ticketsift.review_event(t ticketsift.tickets) RETURNS text LANGUAGE sql STABLE
RETURN json_build_object(
    'ticket_id', t.ticket_id,
    'status', CASE WHEN t.open THEN ticketsift.status_of(t.code) ELSE 'ok' END,
    'code', CASE WHEN t.open THEN t.code ELSE 'closed' END,
    'errors', CASE WHEN t.open THEN ticketsift.errors_of(t.errors, t.fact_errors) ELSE '[]' END,
    'revision', t.revision,
    'sequence', t.sequence)::text;

-- Queues what a new revision calls for. Writers copy profiles.results into the setting.
CREATE FUNCTION ticketsift.announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.open OR OLD.open THEN
        INSERT INTO ticketsift.outbox (profile, kind, ticket_id, revision, payload)
        VALUES (NEW.profile, 'review', NEW.ticket_id, NEW.revision, ticketsift.review_event(NEW));
    END IF;
    IF current_setting('ticketsift.results', true) = 'true' AND NOT NEW.erased
        AND (ticketsift.status_of(NEW.code) = 'ok' OR NEW.decision = 'dismiss') THEN
        INSERT INTO ticketsift.outbox (profile, kind, ticket_id, revision, payload)
        VALUES (NEW.profile, 'result', NEW.ticket_id, NEW.revision, json_build_object(
            'ticket_id', NEW.ticket_id, 'status', ticketsift.status_of(NEW.code), 'code', NEW.code,
            'revision', NEW.revision, 'decision', NEW.decision,
            'data', CASE WHEN NEW.decision = 'dismiss' THEN NULL ELSE coalesce(NEW.decided_data, NEW.data) END)::text);
    END IF;
    IF NEW.open AND NEW.code = 'provider_unavailable' THEN
        -- Not at once: a process that is still waiting for the model's answer claims the job with its next heartbeat.
        INSERT INTO ticketsift.jobs (profile, ticket_id, kind, due_at)
        VALUES (NEW.profile, NEW.ticket_id, 'heal', now() + interval '6 seconds')
        ON CONFLICT (profile, ticket_id, kind, fact) DO NOTHING;
    ELSIF OLD.code = 'provider_unavailable' THEN
        DELETE FROM ticketsift.jobs WHERE (profile, ticket_id, kind) = (NEW.profile, NEW.ticket_id, 'heal');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER announce_insert AFTER INSERT ON ticketsift.tickets FOR EACH ROW
    WHEN (NEW.open OR current_setting('ticketsift.results', true) = 'true') EXECUTE FUNCTION ticketsift.announce();
CREATE TRIGGER announce_update AFTER UPDATE ON ticketsift.tickets FOR EACH ROW
    WHEN (NEW.revision <> OLD.revision) EXECUTE FUNCTION ticketsift.announce();
