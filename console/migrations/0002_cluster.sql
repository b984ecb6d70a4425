-- One row: the cluster whose history this is, by the UID of its namespace kube-system. Only PostgreSQL has the row.
CREATE TABLE cluster (id BIGINT PRIMARY KEY, uid TEXT NOT NULL);
