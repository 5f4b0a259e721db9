/**
 * Records every call of a tool, resource or prompt that passes through `transport`, a server transport of
 * `@modelcontextprotocol/sdk` or `@modelcontextprotocol/server`, under the directory `root`. Modifies `transport` and
 * returns it.
 */
export function auditTransport<T extends Transport>(transport: T, root: string | URL, options?: TransportOptions): T;

/**
 * Applies {@link auditTransport} to each transport that `server` connects to. Use it where the SDK creates the
 * transport, as in the factory of `createMcpHandler`. Modifies `server` and returns it.
 */
export function auditServer<T extends Server>(server: T, root: string | URL, options?: TransportOptions): T;

/** Returns the run of the tool call or {@link Writer.record} callback that is executing. Throws if there is none. */
export function getCurrentRun(): Run;

/** Wraps JSON text, to be recorded without conversion to JavaScript values. Throws if `text` is not JSON. */
export function rawJson(text: string): RawJson;

/** Records runs that no MCP transport carries. It holds a thread and open files until {@link Writer.close}. */
export class Writer {
  constructor(root: string | URL, options?: WriterOptions);
  /** Resolves once `started` is synced. If it rejects, the tool must not run. */
  start(tool: string, args?: unknown, options?: StartOptions): Promise<Run>;
  /**
   * Calls `callback` inside a new run, and records its exception or whether its result has `isError: true`.
   * Settles as `callback` does; rejects without calling it if `started` cannot be written.
   */
  record<T>(tool: string, args: unknown, callback: (run: Run) => T, options?: StartOptions): Promise<Awaited<T>>;
  /** Ends the unfinished runs, syncs, and releases the writer's resources. */
  close(): Promise<void>;
}

export interface Run {
  /** The `run_id` of its records. */
  readonly id: string;
  /** Records a guard's decision, and resolves to its `security_event_id`. The run stays open. */
  security(verdict: Verdict): Promise<string>;
  /** Stores a copy of the file at `path`, and adds it to the terminal event's artifacts. */
  snapshot(path: string | URL): Promise<Snapshot>;
  /** Writes the terminal event. Rejects for a run of a transport, which ends with its reply. */
  finish(ending?: Ending): Promise<void>;
}

export class AuditError extends Error {
  private constructor();
  readonly code: AuditErrorCode;
}

export type AuditErrorCode = "ERR_AUDIT_WRITE" | "ERR_AUDIT_INVALID_INPUT" | "ERR_AUDIT_INVALID_STATE";

export interface CommonOptions {
  /** Whether records are synced to the disk. The default is `true`. */
  sync?: boolean | undefined;
  /** Further keys whose values are redacted, ignoring case, `_` and `-`. */
  redactKeys?: readonly string[] | undefined;
  /** Further patterns to redact, in the syntax of Rust's `regex` crate. */
  redactPatterns?: readonly string[] | undefined;
  /** With `false`, only the names, types and sizes of arguments are recorded. */
  argumentValues?: boolean | undefined;
}

export interface TransportOptions extends CommonOptions {
  /** On whose behalf a call is made. If the function throws, the call fails and the tool does not run. */
  actor?: PerRequest<Actor> | undefined;
  /** Recorded, redacted, under `fields` in `started`. A function is handled like that of `actor`. */
  fields?: PerRequest<Fields> | undefined;
  /** How many bytes of each response's text to record. By default, none. */
  keepContent?: number | undefined;
  /** Your name for the server, recorded as `server.alias`. */
  serverName?: string | undefined;
  /** The server to record when the transport sees no handshake, as in stateless HTTP. */
  server?: { name: string; version?: string | undefined } | undefined;
}

export interface WriterOptions extends CommonOptions {
  /** The default actor of each run. */
  actor?: Actor | undefined;
  /** Replaces the system clock. Returns an integer number of microseconds since the Unix epoch. */
  clock?: (() => number) | undefined;
}

/** A constant, or a synchronous function of the request. */
export type PerRequest<T> = T | ((request: CallRequest, extra: RequestExtra) => T | undefined);

/** A `tools/call`, `resources/read` or `prompts/get` request. The SDK has not validated `params` yet. */
export interface CallRequest {
  id?: string | number;
  method: string;
  params?: { name?: unknown; uri?: unknown; arguments?: unknown; _meta?: Record<string, unknown> };
}

export interface RequestExtra {
  /** The HTTP request's headers, by lowercase name. Empty on stdio. */
  headers: Record<string, string | undefined>;
  /** What the server's authentication middleware verified. */
  authInfo: { token: string; clientId: string; scopes: string[]; extra?: Record<string, unknown> } | undefined;
  sessionId: string | undefined;
}

/** A string is the actor's `id`. */
export type Actor = string | { id: string; type?: string | undefined; role?: string | undefined };

export type Fields = Record<string, unknown>;

export interface StartOptions {
  /** The client's implementation info. */
  client?: object | undefined;
  protocolVersion?: string | undefined;
  requestId?: string | number | bigint | RawJson | undefined;
  /** How the call arrived. The default is `"mcp"`. */
  interface?: string | undefined;
  actor?: Actor | undefined;
  fields?: Fields | undefined;
  /** Not recorded, but its secrets are redacted wherever the run repeats them. For example, HTTP headers. */
  unrecorded?: unknown;
}

export interface Verdict {
  decision: "blocked" | "warning";
  stage: string;
  riskType: string;
  /** Whether the tool runs despite the decision. */
  executed?: boolean | undefined;
  /** Other properties of a finding may contain source text, and are not recorded. */
  findings?: readonly Finding[] | undefined;
  sourcePath?: string | undefined;
  sourceSha256?: string | undefined;
  fields?: Fields | undefined;
}

export interface Finding {
  line?: number | undefined;
  type?: string | undefined;
  ruleId?: string | undefined;
}

export interface Snapshot {
  /** The stored copy. Execute it, so that the snapshot matches what ran. */
  path: string;
  sha256: string;
  sizeBytes: number;
  /** Whether the copy already existed. */
  reused: boolean;
}

export interface Ending {
  /** The default is `"raised"` if `error` is given, and `"returned"` otherwise. */
  outcome?: "returned" | "raised" | "interrupted" | undefined;
  /** Whether the tool returned an error result. */
  isError?: boolean | undefined;
  /** A thrown value, or `{ type, message }`. The type `TimeoutError` means a timeout. */
  error?: unknown;
  artifacts?: Fields | RawJson | undefined;
  fields?: Fields | undefined;
}

export interface RawJson {
  readonly text: string;
}

/** The members that the transports of both SDK generations share. */
export interface Transport {
  start(): Promise<void>;
  send(message: any, options?: any): Promise<void>;
  close(): Promise<void>;
  onmessage?: ((message: any, extra?: any) => void) | undefined;
  onclose?: (() => void) | undefined;
  onerror?: ((error: Error) => void) | undefined;
  readonly sessionId?: string | undefined;
}

/** An `McpServer` or a `Server` of either SDK generation. */
export interface Server {
  connect(transport: any): Promise<void>;
}
