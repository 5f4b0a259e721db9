// Compiled, not run.
import auditline = require("auditline");

new auditline.Writer("trail").start("tool") satisfies Promise<auditline.Run>;
