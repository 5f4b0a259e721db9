//! Finds the passwords that programs take in short options or as operands.

use std::ops::Range;

use crate::redact::literals::{find_quoted, find_unquoted, find_unquoted_end, find_value, parse_quoted};
use crate::redact::scan::{is_in_list, skip_backward, skip_forward};
use crate::redact::syntax::{
    MAX_LOOKAHEAD, contains, is_blank, is_quote, is_token_byte, limit_lookahead, skip_blanks, skip_prefix,
    slice_line_before,
};
use crate::redact::values::Requirement;

/// The number of bytes of a command line that are searched.
const MAX_COMMAND_LENGTH: usize = 4 * MAX_LOOKAHEAD;

/// Where a program takes a password.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// Only directly after the option: `-pX`.
    Attached,
    /// Attached, or in the next argument.
    Next,
    /// Like `Next`, for a program that then runs another command with options of its own.
    NextOnce,
    /// Like `Next`, after a user name and this delimiter.
    AfterUser(u8),
    /// In any operand, after this delimiter.
    InOperand(u8),
    /// Any operand that meets the requirement.
    Operand(Requirement),
}

pub(in crate::redact) struct Program {
    names: &'static str,
    /// Case-sensitive.
    options: &'static [&'static str],
    position: Position,
    /// `§` stands for the password.
    #[cfg_attr(not(test), expect(dead_code))]
    examples: [&'static str; 2],
}

use Position::{AfterUser, Attached, InOperand, Next, NextOnce, Operand};

const fn define(
    names: &'static str,
    options: &'static [&'static str],
    position: Position,
    examples: [&'static str; 2],
) -> Program {
    Program { names, options, position, examples }
}

/// Each name contains a pattern of the prefilter. The examples are a positive and a negative one.
#[rustfmt::skip]
const PROGRAMS: &[Program] = &[
    define("mysql mysqldump mysqladmin mysqlimport mysqlshow mysqlcheck mysqlpump mysqlsh mysqlbinlog mariadb mariadb-dump mariadb-admin",
        &["-p"], Attached, ["-u root -p§ shop", "-P3306 -p shop"]),
    define("7z 7za 7zz rar unrar", &["-p"], Attached, ["x -p§ a.7z", "x -p a.7z"]),
    define("sshpass", &["-p"], NextOnce, ["-p § ssh -p 22 host", "-f pw.txt ssh -p 22 host"]),
    define("redis-cli valkey-cli redis-benchmark", &["-a", "AUTH", "auth"], Next, ["-a § ping", "-p 6379 ping"]),
    define("mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell twine useradd usermod",
        &["-p"], Next, ["-u ann -p § shop", "-p --host db"]),
    define("login", &["-p"], Next, ["-u ann -p § registry", "-u ann -p $PASSWORD"]),
    define("sqlcmd bcp ipmitool mosquitto_pub mosquitto_sub zip unzip", &["-P"], Next, ["-P § shop", "-p 1883 shop"]),
    define("ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd", &["-w"], Next, ["-x -w § uid=a", "-W uid=a"]),
    define("ssh-keygen", &["-N", "-P"], Next, ["-N '§' -f id", "-N '' -f id"]),
    define("openssl", &["-k", "pass:"], NextOnce, ["enc -passin pass:§ -in a", "rsa -key a.pem -passin env:PW"]),
    define("plink pscp", &["-pw"], Next, ["-pw § host", "-P 22 host"]),
    define("secret", &["-b", "--body"], Next, ["set NAME --body §", "list --repo shop"]),
    define("secret", &["--from-literal"], AfterUser(b'='), ["generic db --from-literal=url=§", "generic db --from-file=a=b"]),
    define("curl", &["-u", "--user", "-U", "--proxy-user"], AfterUser(b':'), ["-u ann:§ host", "-u ann host:80"]),
    define("curl", &["-b"], AfterUser(b'='), ["-b id=§ host", "-b jar.txt host"]),
    define("smbclient rpcclient", &["-U", "--user"], AfterUser(b'%'), ["-U ann%§ //host/a", "-U ann //host/a"]),
    define("lftp", &["-u"], AfterUser(b','), ["-u ann,§ host", "-u ann host"]),
    define("sqlplus expdp impdp", &[], InOperand(b'/'), ["ann/§@shop", "-S ann@shop @dir/run.sql"]),
    define("htpasswd rabbitmqctl wpa_passphrase ConvertTo-SecureString", &[], Operand(Requirement::PasswordLike),
        ["-b users ann §", "-c users ann"]),
    define("login net", &[], Operand(Requirement::Random), ["user ann §§", "--tenant t4Rk9wQzB7mN2xVc"]),
];

/// Follows the arguments of one command, from a command line or from a JSON array.
#[derive(Clone, Copy, Default)]
pub(in crate::redact) struct ArgumentParser {
    /// A bit for each row of [`PROGRAMS`] that applies.
    rows: u32,
    /// The position of the option whose value is the next argument.
    pending: Option<Position>,
    has_option: bool,
}

impl ArgumentParser {
    /// Returns a parser if `word` is the name or path of a program that takes a password.
    pub fn for_program(word: &[u8]) -> Option<Self> {
        let word = word.strip_suffix(b".exe").unwrap_or(word);
        let name = &word[skip_backward(word, word.len(), |byte| !b"/\\".contains(&byte))..];
        let rows = PROGRAMS.iter().rfold(0, |rows, program| rows << 1 | u32::from(is_in_list(program.names, name)));
        (rows != 0 && !contains(word, "://")).then_some(Self { rows, pending: None, has_option: false })
    }

    /// Returns the range of the password in the argument `text[range]`, which may contain quotes.
    pub fn parse_argument(&mut self, text: &[u8], range: Range<usize>) -> Option<Range<usize>> {
        let (text, word) = (&text[..range.end], &text[range.clone()]);
        if let Some(position) = self.pending.take().filter(|_| !word.starts_with(b"-")) {
            return self.find_password(text, range.start, position);
        }
        let rows = self.rows;
        self.has_option |= word.starts_with(b"-");
        for (_, program) in PROGRAMS.iter().enumerate().filter(|(index, _)| rows >> index & 1 == 1) {
            let start = range.start + usize::from(word.first().copied().is_some_and(is_quote));
            for option in program.options.iter().filter(|option| text[start..].starts_with(option.as_bytes())) {
                let value = start + option.len();
                match text.get(value) {
                    None => self.pending = Some(program.position).filter(|&position| position != Attached),
                    Some(b'=') if option.starts_with("--") => {
                        return self.find_password(text, value + 1, program.position);
                    }
                    // `openssl -key` and `curl --user-agent` are other options.
                    Some(_) if (option.len() == 2 && *option != "-k") || option.ends_with(':') => {
                        return self.find_password(text, value, program.position);
                    }
                    Some(_) => {}
                }
            }
            match program.position {
                // After an option, a generated value may be the id of a tenant or a client.
                Operand(Requirement::Random) if self.has_option => {}
                InOperand(_) | Operand(_) if !matches!(word, [b'-' | b'@' | b'/', ..]) => {
                    return self.find_password(text, range.start, program.position);
                }
                // The first operand of `sshpass` starts the command that it runs.
                NextOnce if is_in_list("ssh scp sftp rsync", word) => self.rows = 0,
                _ => {}
            }
        }
        None
    }

    fn find_password(&mut self, text: &[u8], start: usize, position: Position) -> Option<Range<usize>> {
        match position {
            AfterUser(delimiter) | InOperand(delimiter) => {
                let content = parse_quoted(text, start).map_or(start..text.len(), |quoted| quoted.content);
                let value = content.start + memchr::memchr(delimiter, &text[content.clone()])? + 1;
                if text[content.start..value].iter().any(|byte| byte.is_ascii_whitespace() || b";|&(".contains(byte)) {
                    return None;
                }
                let service =
                    memchr::memrchr(b'@', &text[value..content.end]).filter(|_| position == InOperand(delimiter));
                let text = &text[..service.map_or(content.end, |at| value + at)];
                let is_example = is_in_list("pass password", &text[value..]);
                match content.start > start && Requirement::Literal.accepts(&text[value..]) {
                    true => Some(value..text.len()),
                    false => find_value(text, value, Requirement::Literal),
                }
                .filter(|_| !is_example)
            }
            Operand(requirement) => find_value(text, start, requirement),
            Attached | Next | NextOnce => find_value(text, start, Requirement::Literal),
        }
    }
}

/// Reports the passwords in the arguments of the program `text[name]`, up to the end of the command.
pub(in crate::redact) fn find_in_command_line(text: &[u8], name: Range<usize>, mut report: impl FnMut(Range<usize>)) {
    // In source code, the arguments may be a list of strings.
    let is_list = matches!(text[name.end..], [b'"' | b'\'', b',', ..]);
    if !is_list && !text.get(name.end).copied().is_some_and(is_blank) {
        return;
    }
    let Some(mut parser) = ArgumentParser::for_program(&text[name.clone()]) else { return };
    let limit = text.len().min(name.end + MAX_COMMAND_LENGTH);
    let (window, mut at) = (&text[..limit], name.end + usize::from(is_list));
    loop {
        at = skip_forward(window, at, |byte| is_blank(byte) || (is_list && b",\r\n".contains(&byte)));
        if let Some(next_line) = skip_prefix(window, at, "\\\n").or_else(|| skip_prefix(window, at, "\\\r\n")) {
            at = next_line;
            continue;
        }
        let (argument, end) = match parse_quoted(window, at).filter(|_| is_list) {
            Some(quoted) => (quoted.content.clone(), quoted.end.unwrap_or(quoted.content.end)),
            None if is_list => return,
            None => {
                let end = find_argument_end(window, at);
                (at..end, end)
            }
        };
        // The prefilter reports the next program too.
        let is_next_program = parser.pending.is_none() && text[argument.clone()] == text[name.clone()];
        if end == at || is_next_program || (end == limit && limit < text.len()) {
            return;
        }
        parser.parse_argument(text, argument.clone()).into_iter().for_each(&mut report);
        // The words of a command substitution are not arguments of this program.
        if contains(&text[argument], "$(") {
            return;
        }
        at = end;
    }
}

/// Returns the end of the shell word at `at`.
fn find_argument_end(text: &[u8], mut at: usize) -> usize {
    let start = at;
    while let Some(&byte) = text.get(at) {
        at = match byte {
            b'"' | b'\'' | b'\\' if let Some(quoted) = parse_quoted(text, at) => match quoted.end {
                Some(end) => end,
                None => break,
            },
            b';' | b'&' | b'|' if at > start => return find_unquoted_end(text, at - 1).max(at),
            _ if byte.is_ascii_whitespace() || b";&|`".contains(&byte) => break,
            _ => at + 1,
        };
    }
    at
}

/// Finds the password in `echo … | sudo -S`, `| chpasswd` or `| login --password-stdin`. `text[name]` is a word of
/// the command that reads it.
pub(in crate::redact) fn find_piped_password(text: &[u8], name: Range<usize>) -> Option<Range<usize>> {
    let word = &text[name.clone()];
    let is_sudo = word == b"sudo" && text[name.end..].starts_with(b" -S");
    if !is_sudo && !is_in_list("chpasswd passwd --password-stdin --with-token", word) {
        return None;
    }
    let window = limit_lookahead(text, name.end);
    let before = slice_line_before(text, name.start);
    let start = match memchr::memrchr(b'|', before) {
        Some(pipe) => {
            const WRITERS: [&str; 5] = ["echo -n ", "echo -e ", "printf '%s' ", "printf \"%s\" ", "echo "];
            let find_end =
                |writer: &&str| memchr::memmem::rfind(&before[..pipe], writer.as_bytes()).map(|at| at + writer.len());
            name.start - before.len() + WRITERS.iter().filter_map(find_end).max()?
        }
        None => skip_blanks(window, skip_prefix(window, skip_blanks(window, name.end), "<<<")?),
    };
    let range =
        find_quoted(text, start, Requirement::Literal).or_else(|| find_unquoted(text, start, Requirement::Literal))?;
    let text = &text[..range.end];
    let user_end = skip_forward(text, range.start, is_token_byte);
    match word == b"chpasswd" {
        true => Some(skip_prefix(text, user_end, ":")?..range.end)
            .filter(|range| Requirement::Literal.accepts(&text[range.clone()])),
        false => Some(range),
    }
}

#[cfg(test)]
mod tests {
    use super::PROGRAMS;
    use crate::redact::{MARKER, text};

    #[test]
    fn each_program_matches_its_positive_example_only() {
        for program in PROGRAMS {
            for name in program.names.split(' ') {
                let [positive, negative] = program.examples.map(|arguments| format!("{name} {arguments}; ls -p a"));
                assert_eq!(text(&positive.replace('§', "t4Rk9wQz")), positive.replace("§§", "§").replace('§', MARKER));
                assert_eq!(text(&negative), negative);
            }
        }
    }
}
