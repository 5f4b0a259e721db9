// Preloaded with `node --import`: binds an HTTP server to a free port of 127.0.0.1, whatever address it asks for,
// and prints its URL on stderr.

import { Server } from "node:http";

const listen = Server.prototype.listen;

Server.prototype.listen = function () {
  // Under load, the default of 5 seconds would close connections that a client is about to reuse.
  this.keepAliveTimeout = 0;
  return listen.call(this, 0, "127.0.0.1", () => console.error(`http://127.0.0.1:${this.address().port}/mcp`));
};
