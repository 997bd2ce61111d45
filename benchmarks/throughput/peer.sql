-- Rows that change often leave room in their pages, so that an update touches no index.
CREATE TABLE chain (account int PRIMARY KEY, length bigint NOT NULL, tip bytea NOT NULL)
    WITH (fillfactor = 10);
CREATE TABLE budget (
    agent int PRIMARY KEY,
    account int NOT NULL,
    payees text[] NOT NULL,
    per_payment bigint NOT NULL,
    daily bigint NOT NULL,
    monthly bigint NOT NULL,
    counted_on date NOT NULL DEFAULT current_date,
    today bigint NOT NULL DEFAULT 0,
    this_month bigint NOT NULL DEFAULT 0,
    held bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);
CREATE TABLE payment (id text COLLATE "C" PRIMARY KEY, agent int, payee text, amount bigint, status text)
    WITH (fillfactor = 80);
CREATE TABLE journal (account int, seq bigint, entry bytea, hash bytea, PRIMARY KEY (account, seq));
CREATE TABLE attempt (id text COLLATE "C" PRIMARY KEY, began timestamptz DEFAULT now(), receipt text)
    WITH (fillfactor = 80);
CREATE TABLE posting (id text, book text, amount bigint);

-- The payment's status, or null for an ID that is taken.
CREATE FUNCTION propose(intent text, who int, whom text, cents bigint) RETURNS text AS $$
DECLARE
    b budget;
    ruling text := 'denied';
    line bytea;
BEGIN
    SELECT * INTO b FROM budget WHERE agent = who FOR NO KEY UPDATE;
    IF b.counted_on < current_date THEN
        b.today := 0;
        b.this_month := b.this_month * (date_trunc('month', now()) <= b.counted_on)::int;
    END IF;
    IF cents > 0 AND whom = ANY (b.payees)
        AND cents <= least(b.per_payment, b.daily - b.today, b.monthly - b.this_month) THEN
        ruling := 'authorized';
    END IF;
    INSERT INTO payment VALUES (intent, who, whom, cents, ruling) ON CONFLICT (id) DO NOTHING;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF ruling = 'authorized' THEN
        UPDATE budget
        SET held = held + cents, today = b.today + cents, this_month = b.this_month + cents,
            counted_on = current_date
        WHERE agent = who;
    END IF;
    line := convert_to(json_build_object(
        'intent', intent, 'agent', who, 'payee', whom, 'amount', cents, 'status', ruling, 'at', now()
    )::text, 'UTF8');
    -- Last, because all of an account's agents queue for this row.
    WITH grown AS (
        UPDATE chain SET length = length + 1, tip = sha256(tip || line)
        WHERE account = b.account RETURNING length, tip
    )
    INSERT INTO journal SELECT b.account, length, line, tip FROM grown;
    RETURN ruling;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION book(intent text, providers_ref text) RETURNS void AS $$
DECLARE
    who int;
    whom text;
    cents bigint;
BEGIN
    UPDATE payment SET status = 'settled' WHERE id = intent AND status = 'authorized'
    RETURNING agent, payee, amount INTO who, whom, cents;
    IF FOUND THEN
        UPDATE attempt SET receipt = providers_ref WHERE id = intent;
        INSERT INTO posting VALUES (intent, whom, cents), (intent, 'agent-' || who, -cents);
        UPDATE budget SET held = held - cents WHERE agent = who;
    END IF;
END $$ LANGUAGE plpgsql;
