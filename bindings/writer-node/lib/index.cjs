// One CommonJS module serves `require` and `import`, so that both share the current run and the open roots.
"use strict";

const { AuditError } = require("./errors.cjs");
const { rawJson } = require("./json.cjs");
const { getCurrentRun } = require("./run.cjs");
const { auditServer, auditTransport } = require("./transport.cjs");
const { Writer } = require("./writer.cjs");

module.exports = { AuditError, Writer, auditServer, auditTransport, getCurrentRun, rawJson };
