//! Which words of a client's command line are hosts. A database or a program is often named like a Service.

/// Their first operands are hosts. The others' are databases, queries or commands.
const TAKE_BARE_HOSTS: &str = "nc ncat netcat telnet curl wget cqlsh nslookup dig getent host ping wait-for-port";
const HOST_FLAGS: &str = "-h --host -addr --addr -wait --wait --bootstrap-server";
/// The next word is a user, a file, a header, a body or a proxy.
const OTHER_FLAGS: &str = "-U -u -d -D -o -O -a -A -e -H -X -x --username --user --output --header --data --data-raw \
    --data-binary --post-data --proxy --referer";

pub fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Those that are marked as hosts, by a flag or by their form. With none, the bare words of a program that takes them.
pub fn hosts_of(program: &str, arguments: &[String]) -> Vec<String> {
    let words = || arguments.iter().map(String::as_str).take_while(|word| *word != "--");
    let with_flags = || [""].into_iter().chain(words()).zip(words());
    let marked = |(flag, word): (&str, &str)| {
        let is_data = is_in(OTHER_FLAGS, flag) && (matches!(program, "curl" | "wget") || !word.contains("://"));
        let address = match word.split_once('=').filter(|(flag, _)| is_in(HOST_FLAGS, flag)) {
            Some((_, value)) => value,
            None if is_in(HOST_FLAGS, flag) => word,
            // What follows dockerize's flags is the command that it goes on to run.
            None if program == "dockerize" => return None,
            None => in_connection_string(word)
                .or(word.strip_prefix("-h"))
                .or((!is_data && has_a_port(word)).then_some(word))?,
        };
        Some(host_in(address).to_owned()).filter(|host| !host.is_empty())
    };
    let hosts: Vec<_> = with_flags().filter_map(marked).collect();
    if !hosts.is_empty() || !is_in(TAKE_BARE_HOSTS, program) {
        return hosts;
    }
    with_flags().filter(|(flag, _)| !is_in(OTHER_FLAGS, flag)).map(|(_, word)| host_in(word).to_owned()).collect()
}

/// `user=app host=db`.
fn in_connection_string(word: &str) -> Option<&str> {
    word.split(' ').find_map(|pair| pair.strip_prefix("host="))
}

/// A URL, bash's `/dev/tcp/db/5432`, or `db:5432`.
fn has_a_port(word: &str) -> bool {
    let is_port = |port: &str| port.starts_with(|c: char| c.is_ascii_digit() || c == '$');
    !word.contains(' ') && word.contains("://")
        || word.starts_with("/dev/tcp/")
        || word.split_once(':').is_some_and(|(_, port)| is_port(port))
}

/// The host in `db`, `db:5432` or `http://user@db:80/path`.
fn host_in(address: &str) -> &str {
    let address = address.split_once("://").map_or(address.trim_start_matches("/dev/tcp/"), |(_, rest)| rest);
    let authority = address.split('/').next().unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default().split([':', ' ']).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_told_from_a_database_a_body_and_a_command() {
        let cases = [
            ("mysql -h sql.example.com -u root shop", "sql.example.com"),
            ("mysql -hdb shop", "db"),
            ("psql shop", ""),
            ("psql 'user=shop host=db'", "db"),
            ("psql -d postgres://me:pw@db/shop", "db"),
            ("redis-cli -u redis://cache:6379 ping", "cache"),
            ("curl https://hooks.example.com --data shop -u shop:1", "hooks.example.com"),
            ("curl api/health", "api"),
            ("wait-for-it db:5432 --strict -- shop migrate", "db"),
            ("dockerize -wait tcp://db:5432 -wait=tcp://cache:1 shop serve http://shop", "db cache"),
            ("nc /dev/tcp/db/5432", "db"),
        ];
        for (line, expected) in cases {
            let words = shlex::split(line).unwrap();
            assert_eq!(hosts_of(&words[0], &words[1..]).join(" "), expected, "{line}");
        }
    }
}
