BEGIN TRANSACTION;
CREATE TABLE replies (key BLOB PRIMARY KEY, model TEXT NOT NULL, value TEXT NOT NULL);
INSERT INTO "replies" VALUES(X'AABBC671D604B689526338A23FD9C42F8422F5EB2279341BD21546A1E514CAA1','fake:','{"text": " I am not sure", "finish_reason": "end", "usage": {"calls": 1, "input_tokens": 14, "output_tokens": 4, "cost_usd": 0.0}, "draft_logprob": -0.4226476079306455}');
INSERT INTO "replies" VALUES(X'7F9B11EF8F7AB6CE314331C5927DD813DC690B1E559417B08E763AED7CF90925','fake:','{"text": " revir", "finish_reason": "end", "usage": {"calls": 1, "input_tokens": 14, "output_tokens": 2, "cost_usd": 0.0}, "draft_logprob": -0.4226476079306455}');
COMMIT;
