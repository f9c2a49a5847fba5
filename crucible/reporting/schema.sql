-- The tables of `crucible query`, as docs/reports.md describes them.
CREATE TABLE attempts (
    campaign VARCHAR, number INTEGER, verdict VARCHAR, reasons VARCHAR[], summary VARCHAR,
    commit VARCHAR, baseline VARCHAR, generation INTEGER,
    baseline_mean DOUBLE, candidate_mean DOUBLE, improvement DOUBLE, lower DOUBLE, upper DOUBLE, level DOUBLE,
    p_value DOUBLE, pairs INTEGER, planned_pairs INTEGER, stopped_early BOOLEAN, finishes INTEGER,
    vetoes MAP(VARCHAR, BOOLEAN),
    episodes BIGINT, calls BIGINT, tokens BIGINT, cost_usd DOUBLE,
    producer_calls BIGINT, producer_tokens BIGINT, producer_cost_usd DOUBLE,
    open BOOLEAN, detail VARCHAR, decided_at TIMESTAMP, contract VARCHAR, saving DOUBLE, lost_episodes INTEGER,
    arms MAP(VARCHAR, STRUCT(plain_mean DOUBLE, tokens DOUBLE, cost_usd DOUBLE, seconds DOUBLE))
);
CREATE TABLE edits (
    campaign VARCHAR, number INTEGER, state VARCHAR, reasons VARCHAR[], summary VARCHAR, commit VARCHAR, base VARCHAR,
    effect DOUBLE, lower DOUBLE, upper DOUBLE, level DOUBLE, episodes BIGINT, attempt INTEGER, detail VARCHAR
);
CREATE TABLE episodes (
    campaign VARCHAR, id BIGINT, stage VARCHAR, attempt INTEGER, arm VARCHAR, commit VARCHAR, generation INTEGER,
    task VARCHAR, family VARCHAR, trial INTEGER, seed BIGINT,
    ending VARCHAR, reward DOUBLE, failure_code VARCHAR, checks MAP(VARCHAR, BOOLEAN), detail VARCHAR,
    seconds DOUBLE, retried_calls INTEGER, calls BIGINT, tokens BIGINT, cost_usd DOUBLE,
    usage MAP(VARCHAR, STRUCT(calls BIGINT, tokens BIGINT, cost_usd DOUBLE)), contract VARCHAR,
    score DOUBLE, edits INTEGER[]
);
CREATE TABLE trajectories (
    campaign VARCHAR, id BIGINT, attempt INTEGER, arm VARCHAR, task VARCHAR, trial INTEGER, reward DOUBLE,
    trajectory VARCHAR
);
CREATE TABLE seal (
    campaign VARCHAR, decision VARCHAR, reasons VARCHAR[], commit VARCHAR, baseline VARCHAR,
    baseline_mean DOUBLE, candidate_mean DOUBLE, improvement DOUBLE, lower DOUBLE, upper DOUBLE, level DOUBLE,
    p_value DOUBLE, pairs INTEGER, planned_pairs INTEGER, episodes BIGINT, calls BIGINT, tokens BIGINT, cost_usd DOUBLE,
    release_authority VARCHAR, saving DOUBLE, lost_episodes INTEGER, seals INTEGER,
    arms MAP(VARCHAR, STRUCT(plain_mean DOUBLE, tokens DOUBLE, cost_usd DOUBLE, seconds DOUBLE))
);
