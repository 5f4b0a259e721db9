use std::ffi::OsString;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use auditline::json::Text;
use auditline::record::extra::Actor;
use auditline_http::{Proxy, ProxyOptions, UpstreamUrl};
use auditline_mcp::record::{Recorder, exit_with_status, relaunch_on_windows};
use auditline_mcp::{RecordOptions, expand_root};
use auditline_util::create_command;
use clap::builder::NonEmptyStringValueParser;

use super::arguments::{parse_size, read_root_variable};

#[derive(clap::Args)]
#[command(
    override_usage = "auditline record [OPTIONS] --dir <DIR> <CMD>...\n       \
                      auditline record [OPTIONS] --dir <DIR> --listen <ADDR> --upstream <URL>",
    after_help = "Examples:\n  \
                  auditline record --dir ~/audit --server-name files --actor analyst-1 -- mcp-server-filesystem /data\n  \
                  auditline record --dir ~/audit --listen 8080 --upstream http://127.0.0.1:3000/mcp\n\n\
                  The exit status is the server's, or 0 when a signal stops the HTTP proxy. It is 2 if either could not \
                  be started or a run could not be finished."
)]
pub struct Args {
    /// The evidence root. Several recorders may share one. A leading `~` is expanded [default: $AUDITLINE_DIR]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Your name for this server, by which other commands select and group its runs
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    server_name: Option<String>,
    /// Record on whose behalf the calls are made
    #[arg(long, value_name = "ID")]
    actor: Option<String>,
    /// What the actor is, such as `user` or `agent`
    #[arg(long, value_name = "TYPE")]
    actor_type: Option<String>,
    /// The actor's role
    #[arg(long, value_name = "ROLE")]
    actor_role: Option<String>,
    /// Keep the content of each response, redacted and truncated to SIZE, such as 64KB [default: 4096]
    #[arg(long, value_name = "SIZE", num_args = 0..=1, default_missing_value = "4096", value_parser = parse_content_size)]
    keep_content: Option<usize>,
    /// Also redact the value of this key, ignoring case, `_` and `-`. May be repeated
    #[arg(long, value_name = "KEY", value_parser = NonEmptyStringValueParser::new())]
    redact_key: Vec<String>,
    /// Also redact each match of this regular expression, or only its group named `secret`. May be repeated
    #[arg(long, value_name = "REGEX")]
    redact_pattern: Vec<String>,
    /// Record only the name, type and size of each argument
    #[arg(long)]
    no_argument_values: bool,
    /// Do not sync records to the disk. A power failure may then lose the last records
    #[arg(long)]
    no_sync: bool,
    /// The server's program and its arguments
    #[arg(
        value_name = "CMD",
        required_unless_present = "HttpArgs",
        conflicts_with = "HttpArgs",
        trailing_var_arg = true
    )]
    command: Vec<OsString>,
    #[command(flatten)]
    http: HttpArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Streamable HTTP")]
#[group(requires_all = ["listen", "upstream"])]
struct HttpArgs {
    /// Run a reverse proxy on PORT of 127.0.0.1, or on IP:PORT. Its URL is the first line on stderr
    #[arg(long, value_name = "ADDR", value_parser = parse_listen_address)]
    listen: Option<SocketAddr>,
    /// The server's endpoint. No other host is contacted
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    upstream_ca: Option<PathBuf>,
    /// Take the actor's id from this request header. It is recorded as not verified
    #[arg(long, value_name = "NAME")]
    actor_header: Option<String>,
    /// Take the actor's id from the `sub` claim of a bearer JWT. It is recorded as not verified
    #[arg(long)]
    actor_from_token: bool,
    /// Also accept this `Host`: NAME or NAME:PORT. May be repeated
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// Also accept this `Origin`, such as https://app.example.com. May be repeated
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
}

fn parse_content_size(text: &str) -> anyhow::Result<usize> {
    Ok(if text == "0" { 0 } else { parse_size(text)?.try_into()? })
}

fn parse_listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    port.map(|port| (Ipv4Addr::LOCALHOST, port).into())
        .or_else(|_| text.parse())
        .map_err(|_| "expected PORT or IP:PORT, such as 8080, 0.0.0.0:8080 or [::1]:8080")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let [id, kind, role] = [args.actor, args.actor_type, args.actor_role].map(|value| value.map(Text::from));
    let root = match args.dir {
        Some(root) => expand_root(&root, "--dir")?,
        None => read_root_variable()?.context("no evidence root: pass --dir DIR, or set AUDITLINE_DIR")?,
    };
    let mut options = RecordOptions::new(root);
    options.server_name = args.server_name;
    options.actor =
        Some(Actor::new().with_id(id).with_kind(kind).with_role(role)).filter(|actor| *actor != Actor::default());
    options.max_content_bytes = args.keep_content;
    for key in &args.redact_key {
        options.rules.add_key(key);
    }
    // A pattern may be a literal secret, so the error gives only its position.
    for (number, pattern) in (1..).zip(&args.redact_pattern) {
        options.rules.add_pattern(pattern).with_context(|| format!("--redact-pattern number {number}"))?;
    }
    options.omits_argument_values = args.no_argument_values;
    options.sync_enabled = !args.no_sync;
    if args.command.is_empty() {
        return run_proxy(options, args.http).map(|()| ExitCode::SUCCESS);
    }
    let is_url = |program: &str| ["http://", "https://"].iter().any(|scheme| program.starts_with(scheme));
    ensure!(!args.command[0].to_str().is_some_and(is_url), "to record a URL, give --listen PORT --upstream URL");
    relaunch_on_windows()?;
    let mut server = create_command(&args.command[0]);
    server.args(&args.command[1..]);
    exit_with_status(Recorder::new(options).run(server)?)
}

fn run_proxy(record_options: RecordOptions, args: HttpArgs) -> anyhow::Result<()> {
    let (address, url) = args.listen.zip(args.upstream).context("--listen and --upstream are both required")?;
    // The URL may hold a secret, which clap's own error would repeat.
    let upstream: UpstreamUrl = url.parse().context("--upstream")?;
    let mut options = ProxyOptions::new(record_options, address, upstream);
    options.upstream_ca = args.upstream_ca;
    (options.actor_header, options.is_actor_from_token) = (args.actor_header, args.actor_from_token);
    (options.allowed_hosts, options.allowed_origins) = (args.allow_host, args.allow_origin);
    let proxy = Proxy::bind(options)?;
    let stop_signal = proxy.register_signals()?;
    io::stderr().write_all(format!("auditline: listening on {}\n", proxy.format_endpoint()).as_bytes()).ok();
    Ok(proxy.run_until(stop_signal)?)
}
