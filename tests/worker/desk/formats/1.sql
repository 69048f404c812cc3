BEGIN TRANSACTION;
CREATE TABLE desk_accounts (
	name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "desk_accounts" VALUES('ana','$argon2id$v=19$m=65536,t=3,p=4$a6PhDRvXEI2nxLXr3GwvLA$0FVtzCxyIpNpGWbQeXcLbgppDfPF1/ZClr05PD/Dzh0');
CREATE TABLE desk_backlog (
	facet TEXT NOT NULL, 
	value TEXT NOT NULL, 
	waiting BIGINT NOT NULL, 
	PRIMARY KEY (facet, value)
);
INSERT INTO "desk_backlog" VALUES('all','',2);
INSERT INTO "desk_backlog" VALUES('community','news',2);
INSERT INTO "desk_backlog" VALUES('language','en',2);
INSERT INTO "desk_backlog" VALUES('rule','threshold',2);
INSERT INTO "desk_backlog" VALUES('score','toxic',2);
CREATE TABLE desk_counters (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "desk_counters" VALUES('id',13);
CREATE TABLE desk_counts (
	scope TEXT NOT NULL, 
	day INTEGER NOT NULL, 
	source TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	ground TEXT NOT NULL, 
	comments BIGINT NOT NULL, 
	PRIMARY KEY (scope, day, source, outcome, ground)
);
INSERT INTO "desk_counts" VALUES('',20822,'automatic','hidden','insult',1);
INSERT INTO "desk_counts" VALUES('news',20822,'automatic','hidden','insult',1);
INSERT INTO "desk_counts" VALUES('',20822,'moderator','removed','insult',1);
INSERT INTO "desk_counts" VALUES('news',20822,'moderator','removed','insult',1);
INSERT INTO "desk_counts" VALUES('',20822,'appeal','approved','',1);
INSERT INTO "desk_counts" VALUES('news',20822,'appeal','approved','',1);
INSERT INTO "desk_counts" VALUES('',20822,'moderator','removed','hate',1);
INSERT INTO "desk_counts" VALUES('news',20822,'moderator','removed','hate',1);
CREATE TABLE desk_decisions (
	id TEXT NOT NULL, 
	batch TEXT NOT NULL, 
	item_id BIGINT NOT NULL, 
	source TEXT NOT NULL, 
	moderator TEXT NOT NULL, 
	label INTEGER NOT NULL, 
	ground TEXT, 
	note TEXT NOT NULL, 
	decided_at DOUBLE NOT NULL, 
	waited DOUBLE NOT NULL, 
	model TEXT NOT NULL, 
	agreed BOOLEAN NOT NULL, 
	undone_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "desk_decisions" VALUES('7c7643328562c6ef03f35d2d','7c0f8b25e0de11e9e94f1116',1,'moderator','ana',1,'insult','',1799020800.001,9.99927520751953125e-04,'1ed72d4967e658a7',1,NULL);
INSERT INTO "desk_decisions" VALUES('483ae0ec3956127e72d1b7da','b4300feed81a177d150af879',1,'appeal','ben',0,NULL,'A joke',1799020801.001,1.00099992752075195312e+00,'1ed72d4967e658a7',0,NULL);
INSERT INTO "desk_decisions" VALUES('03120ecb5f36ba6fc6320819','34901b5f66cf940b967731a6',4,'moderator','ana',1,'hate','',1.79902080000199985502e+09,1.99985504150390625e-03,'1ed72d4967e658a7',0,NULL);
CREATE TABLE desk_forgotten (
	author TEXT NOT NULL, 
	forgotten_at DOUBLE NOT NULL, 
	PRIMARY KEY (author)
);
INSERT INTO "desk_forgotten" VALUES('0df365ca17669584aa89f3caa4b225bdc360ead00c44e6779df01ee2a68b7779',1.79902080000199985502e+09);
CREATE TABLE desk_format (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT desk_format_pkc PRIMARY KEY (version_num)
);
INSERT INTO "desk_format" VALUES('1');
CREATE TABLE desk_holds (
	copies TEXT NOT NULL, 
	moderator TEXT NOT NULL, 
	until DOUBLE NOT NULL, 
	PRIMARY KEY (copies)
);
CREATE TABLE desk_items (
	id INTEGER NOT NULL, 
	comment_id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	current BOOLEAN NOT NULL, 
	received_at DOUBLE NOT NULL, 
	created_at DOUBLE, 
	author_id TEXT, 
	thread_id TEXT, 
	community TEXT, 
	language TEXT, 
	copies TEXT, 
	stratum INTEGER, 
	share DOUBLE NOT NULL, 
	decision_id TEXT, 
	verdicts TEXT NOT NULL, 
	fields TEXT, 
	text TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "desk_items" VALUES(1,'appealed','ed1efeb89f07c9379a02',1,1799020800.0,NULL,'author-of-appealed','t1','news','en','8822e39cd428efed338f',21,0.01,'483ae0ec3956127e72d1b7da','[{"action":"review","sample":0.01,"scores":{"toxic":0.8,"insult":0.1,"threat":0.01,"spam":0.02},"thresholds":{"toxic":{"review":0.6,"hide":0.97}},"reasons":[{"rule":"threshold","label":"toxic","score":0.8,"threshold":0.6}],"spans":[{"start":10,"end":15}],"history":{"author":{"comments":12,"flagged":3}},"model":"1ed72d4967e658a7","policy":"22c02856def49be3","received_at":1799020800.0}]','{"url":"https://site.example/1"}','You are a moron, appealed.');
INSERT INTO "desk_items" VALUES(2,'waiting','ed21e9be00e271121096',1,1799020800.0,NULL,'author-of-waiting','t1','news','en','9a5430a8da9f0a9e7411',21,0.01,NULL,'[{"action":"review","sample":0.01,"scores":{"toxic":0.8,"insult":0.1,"threat":0.01,"spam":0.02},"thresholds":{"toxic":{"review":0.6,"hide":0.97}},"reasons":[{"rule":"threshold","label":"toxic","score":0.8,"threshold":0.6}],"history":{"author":{"comments":12,"flagged":3}},"model":"1ed72d4967e658a7","policy":"22c02856def49be3","received_at":1799020800.0}]',NULL,'You are a moron, waiting.');
INSERT INTO "desk_items" VALUES(3,'hidden','d70c6991d610c405fca4',1,1799020800.0,NULL,'author-of-hidden','t1','news','en','8b78235afb6d62eab90d',30,0.01,NULL,'[{"action":"hide","sample":0.01,"scores":{"toxic":0.99,"insult":0.1,"threat":0.01,"spam":0.02},"thresholds":{"toxic":{"review":0.6,"hide":0.97}},"reasons":[{"rule":"threshold","label":"toxic","score":0.99,"threshold":0.97}],"history":{"author":{"comments":12,"flagged":3}},"model":"1ed72d4967e658a7","policy":"22c02856def49be3","received_at":1799020800.0}]',NULL,'You are a moron, hidden.');
INSERT INTO "desk_items" VALUES(4,'missed','a92ce5e50a8cd7d51c67',1,1799020800.0,NULL,'author-of-missed','t1','news','en','ecc54b25e03f20c95ae2',-1,0.01,'03120ecb5f36ba6fc6320819','[{"action":"allow","sampled":true,"sample":0.01,"scores":{"toxic":0.05,"insult":0.1,"threat":0.01,"spam":0.02},"thresholds":{"toxic":{"review":0.6,"hide":0.97}},"history":{"author":{"comments":12,"flagged":3}},"model":"1ed72d4967e658a7","policy":"22c02856def49be3","received_at":1799020800.0}]',NULL,'What a lovely day, missed.');
INSERT INTO "desk_items" VALUES(5,'gone','deleted',0,1799020800.0,NULL,'author-of-gone','t1','news','en',NULL,21,0.01,NULL,'[{"action":"review","sample":0.01,"scores":{"toxic":0.8,"insult":0.1,"threat":0.01,"spam":0.02},"thresholds":{"toxic":{"review":0.6,"hide":0.97}},"reasons":[{"rule":"threshold","label":"toxic","score":0.8,"threshold":0.6}],"history":{"author":{"comments":12,"flagged":3}},"model":"1ed72d4967e658a7","policy":"22c02856def49be3","received_at":1799020800.0}]',NULL,NULL);
INSERT INTO "desk_items" VALUES(7,'gone','',1,1799020800.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,'[{"action":"allow","deleted":true,"sample":0.01,"model":"1ed72d4967e658a7","policy":"22c02856def49be3","received_at":1799020800.0}]',NULL,'');
CREATE TABLE desk_login_attempts (
	name_digest TEXT NOT NULL, 
	address TEXT NOT NULL, 
	attempted_at DOUBLE NOT NULL
);
CREATE TABLE desk_logins (
	token_digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (token_digest)
);
CREATE TABLE desk_outbox (
	position INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	comment_id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	due_at DOUBLE NOT NULL, 
	attempts INTEGER NOT NULL, 
	PRIMARY KEY (position)
);
INSERT INTO "desk_outbox" VALUES(6,'91cf378329971122ba20dd42','webhook','hidden','{"type":"comment.hidden","timestamp":"2027-01-04T00:00:00Z","data":{"id":"hidden","version":1,"community":"news","ground":"insult"}}',1799020800.0,0);
INSERT INTO "desk_outbox" VALUES(8,'7c7643328562c6ef03f35d2d','kafka','appealed','{"toxic":1,"insult":1,"id":"appealed","label":1,"version":1,"author_id":"author-of-appealed","thread_id":"t1","community":"news","ground":"insult","moderator":"ana","decided_at":"2027-01-04T00:00:00Z","decision_id":"7c7643328562c6ef03f35d2d"}',1799020810.001,0);
INSERT INTO "desk_outbox" VALUES(9,'7c7643328562c6ef03f35d2d','webhook','appealed','{"type":"comment.removed","timestamp":"2027-01-04T00:00:00Z","data":{"id":"appealed","version":1,"community":"news","ground":"insult","moderator":"ana","appeal":false}}',1799020810.001,0);
INSERT INTO "desk_outbox" VALUES(10,'483ae0ec3956127e72d1b7da','kafka','appealed','{"toxic":0,"spam":0,"id":"appealed","label":0,"version":1,"author_id":"author-of-appealed","thread_id":"t1","community":"news","ground":null,"moderator":"ben","decided_at":"2027-01-04T00:00:01Z","decision_id":"483ae0ec3956127e72d1b7da"}',1799020801.001,0);
INSERT INTO "desk_outbox" VALUES(11,'483ae0ec3956127e72d1b7da','webhook','appealed','{"type":"comment.approved","timestamp":"2027-01-04T00:00:01Z","data":{"id":"appealed","version":1,"community":"news","ground":null,"moderator":"ben","appeal":true}}',1799020801.001,0);
INSERT INTO "desk_outbox" VALUES(12,'03120ecb5f36ba6fc6320819','kafka','missed','{"toxic":1,"identity_attack":1,"id":"missed","label":1,"version":1,"author_id":"author-of-missed","thread_id":"t1","community":"news","sample":0.01,"ground":"hate","moderator":"ana","decided_at":"2027-01-04T00:00:00Z","decision_id":"03120ecb5f36ba6fc6320819"}',1.79902081000199985509e+09,0);
INSERT INTO "desk_outbox" VALUES(13,'03120ecb5f36ba6fc6320819','webhook','missed','{"type":"comment.removed","timestamp":"2027-01-04T00:00:00Z","data":{"id":"missed","version":1,"community":"news","ground":"hate","moderator":"ana","appeal":false}}',1.79902081000199985509e+09,0);
CREATE TABLE desk_queue (
	rank INTEGER NOT NULL, 
	item_id BIGINT NOT NULL, 
	copies TEXT NOT NULL, 
	community TEXT NOT NULL, 
	language TEXT NOT NULL, 
	causes TEXT NOT NULL, 
	PRIMARY KEY (rank)
);
INSERT INTO "desk_queue" VALUES(5910974510923778,2,'9a5430a8da9f0a9e7411','news','en','rule:thresholdscore:toxic');
INSERT INTO "desk_queue" VALUES(8444249301319683,3,'8b78235afb6d62eab90d','news','en','rule:thresholdscore:toxic');
CREATE TABLE desk_skips (
	moderator TEXT NOT NULL, 
	copies TEXT NOT NULL, 
	item_id BIGINT NOT NULL, 
	skipped_at DOUBLE NOT NULL, 
	PRIMARY KEY (moderator, copies)
);
CREATE TABLE desk_tallies (
	scope TEXT NOT NULL, 
	week INTEGER NOT NULL, 
	stratum INTEGER NOT NULL, 
	share DOUBLE NOT NULL, 
	received BIGINT NOT NULL, 
	decided BIGINT NOT NULL, 
	removed BIGINT NOT NULL, 
	PRIMARY KEY (scope, week, stratum, share)
);
INSERT INTO "desk_tallies" VALUES('',20822,21,0.01,3,1,0);
INSERT INTO "desk_tallies" VALUES('news',20822,21,0.01,3,1,0);
INSERT INTO "desk_tallies" VALUES('',20822,30,0.01,1,0,0);
INSERT INTO "desk_tallies" VALUES('news',20822,30,0.01,1,0,0);
INSERT INTO "desk_tallies" VALUES('',20822,-1,0.01,1,1,1);
INSERT INTO "desk_tallies" VALUES('news',20822,-1,0.01,1,1,1);
CREATE INDEX desk_items_author ON desk_items (author_id, id);
CREATE INDEX desk_items_comment ON desk_items (comment_id);
CREATE INDEX desk_items_text ON desk_items (received_at) WHERE text IS NOT NULL;
CREATE UNIQUE INDEX desk_queue_item ON desk_queue (item_id);
CREATE INDEX desk_queue_copies ON desk_queue (copies, rank);
CREATE INDEX desk_decisions_moderator ON desk_decisions (moderator, decided_at);
CREATE INDEX desk_decisions_batch ON desk_decisions (batch);
CREATE INDEX desk_decisions_time ON desk_decisions (decided_at);
CREATE INDEX desk_decisions_note ON desk_decisions (decided_at) WHERE note <> '';
CREATE INDEX desk_decisions_item ON desk_decisions (item_id);
CREATE INDEX desk_outbox_id ON desk_outbox (id);
CREATE INDEX desk_outbox_due ON desk_outbox (channel, due_at);
CREATE INDEX desk_outbox_comment ON desk_outbox (comment_id, channel, position);
CREATE INDEX desk_tallies_week ON desk_tallies (week);
COMMIT;
