import { IS_STEP } from "@bradk/core/spi";
import { LEASE_LOST, TASK_CHANGED, TASK_ENDED } from "./errors.js";

/**
 * Only ever append: `bradk_format` says how many of these a schema has had. The tables of pg-boss are part of the format,
 * so that package is pinned, and an upgrade that changes them needs an entry here.
 */
export const MIGRATIONS = [
  `-- A replica's session is the application_name of its connections, or null once it is closing them itself.
   CREATE TABLE replicas (
     id uuid PRIMARY KEY, session text CHECK (session LIKE 'bradk %'), accepting boolean NOT NULL, seen_at timestamptz NOT NULL DEFAULT now(),
     steady_since timestamptz NOT NULL DEFAULT now(), died_at timestamptz);

   -- A conversation with a runnable task has one job in pg-boss. Its holder is the replica that took that job, its
   -- token is the current lease, and task_id is the leased task until that ends.
   CREATE TABLE conversations (
     id text PRIMARY KEY, owner text NOT NULL, updated_at bigint NOT NULL, memory text,
     job_id uuid, holder uuid REFERENCES replicas, token uuid, task_id text COLLATE "C");
   CREATE INDEX conversations_held ON conversations (holder, (token IS NULL)) WHERE holder IS NOT NULL;
   CREATE INDEX conversations_idle ON conversations ((memory IS NULL), updated_at);

   CREATE TABLE tasks (
     id text COLLATE "C" PRIMARY KEY, seq bigint GENERATED ALWAYS AS IDENTITY,
     context_id text NOT NULL REFERENCES conversations, owner text NOT NULL, state text NOT NULL, ended boolean NOT NULL,
     updated_at bigint NOT NULL, due_at bigint, home uuid, body text NOT NULL);
   CREATE INDEX tasks_conversation ON tasks (context_id, ended, seq);
   CREATE INDEX tasks_owner ON tasks (owner, updated_at, id);
   CREATE INDEX tasks_open ON tasks (state) WHERE NOT ended;
   CREATE INDEX tasks_ended ON tasks (updated_at) WHERE ended;
   CREATE INDEX tasks_due ON tasks (due_at) WHERE due_at IS NOT NULL;

   CREATE TABLE receipts (
     owner text, message_id text, digest text NOT NULL,
     task_id text COLLATE "C" NOT NULL REFERENCES tasks ON DELETE CASCADE, PRIMARY KEY (owner, message_id));
   CREATE INDEX receipts_task ON receipts (task_id);
   CREATE TABLE steps (task_id text COLLATE "C", key text, value text NOT NULL, PRIMARY KEY (task_id, key));
   CREATE TABLE probe (value text NOT NULL);

   -- Fails the transaction unless the lease is current. The row lock keeps it current until the commit.
   CREATE FUNCTION fence(conversation text, lease uuid, while_open boolean) RETURNS void LANGUAGE plpgsql AS $$
   DECLARE task text;
   BEGIN
     SELECT task_id INTO task FROM conversations WHERE id = conversation AND token = lease FOR NO KEY UPDATE;
     IF NOT FOUND THEN RAISE 'the lease has passed on' USING ERRCODE = '${LEASE_LOST}'; END IF;
     IF while_open AND task IS NULL THEN RAISE 'the task has ended' USING ERRCODE = '${TASK_ENDED}'; END IF;
   END $$;`,

  `-- No replica of format 1 is running, so its leases end. One that was only frozen finds no context_id when it wakes.
   ALTER TABLE tasks DROP CONSTRAINT tasks_context_id_fkey;
   ALTER TABLE tasks RENAME COLUMN context_id TO conversation;
   UPDATE conversations SET holder = NULL, token = NULL, task_id = NULL WHERE holder IS NOT NULL;
   UPDATE replicas SET died_at = coalesce(died_at, now());

   -- A conversation's id becomes its conversationKey. One that a caller had is unassigned until Store.reassign moves it.
   UPDATE tasks SET conversation = owner || chr(10) || conversation WHERE owner <> '';
   ALTER TABLE conversations
     ADD COLUMN inherited boolean NOT NULL DEFAULT false, ADD COLUMN unassigned boolean NOT NULL DEFAULT false;
   UPDATE conversations SET id = owner || chr(10) || id, inherited = true, unassigned = true WHERE owner <> '';
   CREATE INDEX conversations_unassigned ON conversations (id) WHERE unassigned;
   ALTER TABLE tasks ADD FOREIGN KEY (conversation) REFERENCES conversations;
   UPDATE job SET state = 'created', data = jsonb_build_object('conversation', c.id)
     FROM conversations c WHERE c.job_id = job.id;
   DROP TABLE IF EXISTS checkpoints, checkpoint_blobs, checkpoint_writes, checkpoint_migrations;

   ALTER TABLE tasks ADD COLUMN wake_at bigint, ADD COLUMN inbox text;
   UPDATE tasks SET inbox = owner WHERE state IN ('input-required', 'auth-required');
   DROP INDEX tasks_open; CREATE INDEX tasks_open ON tasks (state, owner) WHERE NOT ended;
   CREATE INDEX tasks_wake ON tasks (wake_at) WHERE wake_at IS NOT NULL;
   CREATE INDEX tasks_inbox ON tasks (inbox, updated_at, id) WHERE inbox IS NOT NULL;
   CREATE TABLE spending (owner text PRIMARY KEY, tokens float8 NOT NULL, cost float8 NOT NULL, resets_at bigint NOT NULL);
   CREATE TABLE items (
     space text COLLATE "C", key text COLLATE "C", owner text, person text, expires_at bigint, body text NOT NULL,
     PRIMARY KEY (space, key));
   CREATE INDEX items_owner ON items (owner) WHERE owner IS NOT NULL;
   CREATE INDEX items_person ON items (person) WHERE person IS NOT NULL;
   CREATE INDEX items_expiring ON items (expires_at) WHERE expires_at IS NOT NULL;

   -- A conversation has a turn while its job is queued. The lowest goes first.
   ALTER TABLE conversations ADD COLUMN turn integer;
   CREATE INDEX conversations_turn ON conversations (turn) WHERE turn IS NOT NULL;
   CREATE INDEX conversations_owner_turn ON conversations (owner, turn) WHERE turn IS NOT NULL;

   -- A holder is named by holderKey. Retention removes a piece that was released, unless someone still holds it.
   CREATE TABLE pieces (hash text COLLATE "C" PRIMARY KEY, value text NOT NULL);
   CREATE TABLE piece_holders (holder text COLLATE "C", hash text COLLATE "C", PRIMARY KEY (holder, hash));
   CREATE INDEX piece_holders_hash ON piece_holders (hash);
   CREATE TABLE released_pieces (hash text COLLATE "C" NOT NULL);
   CREATE FUNCTION piece_released() RETURNS trigger LANGUAGE plpgsql AS $$
   BEGIN INSERT INTO released_pieces VALUES (old.hash); RETURN NULL; END $$;
   CREATE TRIGGER released AFTER DELETE ON piece_holders FOR EACH ROW EXECUTE FUNCTION piece_released();
   CREATE FUNCTION task_removed() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
   BEGIN
     DELETE FROM steps WHERE task_id = old.id;
     DELETE FROM piece_holders WHERE holder IN ('task ' || old.id, 'steps ' || old.id, 'checkpoints ' || old.id);
     RETURN NULL;
   END $$;
   CREATE TRIGGER removed AFTER DELETE ON tasks FOR EACH ROW EXECUTE FUNCTION task_removed();
   CREATE FUNCTION memory_removed() RETURNS trigger LANGUAGE plpgsql AS $$
   BEGIN DELETE FROM piece_holders WHERE holder = 'conversation ' || old.id COLLATE "C"; RETURN NULL; END $$;
   CREATE TRIGGER forgotten AFTER UPDATE OF memory ON conversations FOR EACH ROW WHEN (new.memory IS NULL)
     EXECUTE FUNCTION memory_removed();

   -- These two make most writes one statement. With a lease they check it first. Their plans are made once, perhaps while
   -- the tables are empty.
   CREATE FUNCTION save_steps(conversation text, lease uuid, task text, keys text[], texts text[])
     RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
   BEGIN
     IF lease IS NOT NULL THEN PERFORM fence(conversation, lease, true); END IF;
     INSERT INTO steps SELECT task, k, t FROM unnest(keys, texts) AS given (k, t) WHERE t <> ''
       ON CONFLICT (task_id, key) DO UPDATE SET value = excluded.value;
     DELETE FROM steps WHERE task_id = task COLLATE "C"
       AND key = ANY(ARRAY(SELECT k FROM unnest(keys, texts) AS given (k, t) WHERE t = ''));
   END $$;

   -- It fails unless the task's row is at this version, and returns the next.
   CREATE FUNCTION save_task(its_conversation text, lease uuid, task text, keys text[], texts text[], version xid,
       new_state text, has_ended boolean, updated bigint, due bigint, wake bigint, new_inbox text, new_body text,
       new_home uuid, new_memory text, keeps_steps boolean)
     RETURNS xid LANGUAGE plpgsql SET enable_seqscan = off AS $$
   BEGIN
     IF lease IS NOT NULL THEN
       PERFORM fence(its_conversation, lease, EXISTS (SELECT FROM unnest(keys) AS key WHERE ${IS_STEP}));
     END IF;
     IF keeps_steps AND EXISTS (SELECT FROM tasks WHERE id = task COLLATE "C" AND NOT ended) THEN
       INSERT INTO piece_holders SELECT 'checkpoints ' || task, hash FROM piece_holders
         WHERE holder = 'conversation ' || its_conversation COLLATE "C" ON CONFLICT DO NOTHING;
     END IF;
     UPDATE tasks SET state = new_state, ended = has_ended, updated_at = updated, due_at = due, wake_at = wake,
       inbox = new_inbox, body = new_body, home = coalesce(new_home, home)
       WHERE id = task COLLATE "C" AND xmin = version RETURNING xmin INTO version;
     IF NOT FOUND THEN RAISE 'the task has changed' USING ERRCODE = '${TASK_CHANGED}'; END IF;
     IF new_memory IS NOT NULL THEN UPDATE conversations SET memory = new_memory WHERE id = its_conversation; END IF;
     IF cardinality(keys) > 0 THEN PERFORM save_steps(its_conversation, NULL, task, keys, texts); END IF;
     IF has_ended AND NOT keeps_steps THEN
       DELETE FROM steps WHERE task_id = task COLLATE "C" AND ${IS_STEP};
       DELETE FROM piece_holders WHERE holder = ANY(ARRAY['steps ' || task, 'checkpoints ' || task] COLLATE "C");
     END IF;
     IF has_ended THEN
       UPDATE conversations SET task_id = nullif(task_id, task COLLATE "C"), updated_at = greatest(updated_at, updated)
         WHERE id = its_conversation;
     END IF;
     RETURN version;
   END $$;`,
];
