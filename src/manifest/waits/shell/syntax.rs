//! Shell text to a tree. Forgiving: what it cannot read it skips, so any text gives some tree.

/// Nesting deeper than this is skipped, which bounds the recursion.
const MAX_DEPTH: usize = 24;

pub type CommandList = Vec<Item>;
pub type Word = Vec<WordPart>;

#[derive(Debug)]
pub struct Item {
    pub node: ShellNode,
    pub negated: bool,
    pub then: Connector,
}

/// What joins an item to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    Next,
    And,
    Or,
    Pipe,
    Background,
}

#[derive(Debug)]
pub enum ShellNode {
    Simple(Vec<Word>),
    Group(CommandList),
    /// An `if` or a `case`: its tests and its arms.
    Branches(Vec<CommandList>),
    Loop {
        until: bool,
        condition: CommandList,
        body: CommandList,
    },
    For {
        name: String,
        values: Vec<Word>,
        body: CommandList,
    },
    Function {
        name: String,
        body: std::rc::Rc<CommandList>,
    },
}

#[derive(Debug)]
pub enum WordPart {
    Text(String),
    Variable {
        name: String,
        default: Option<String>,
        quoted: bool,
    },
    /// `$(...)`.
    Output(CommandList),
}

pub fn parse(text: &str) -> CommandList {
    Parser { rest: text, depth: 0, heredocs: Vec::new() }.script()
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    /// The end markers of the here-documents that start on the next line.
    heredocs: Vec<String>,
}

impl<'a> Parser<'a> {
    fn script(&mut self) -> CommandList {
        let mut list = self.list(&[]);
        while self.next().is_some() {
            list.extend(self.list(&[]));
        }
        list
    }

    /// Reads up to a `)`, a `;;` or one of the keywords `ends`, and leaves it unread.
    fn list(&mut self, ends: &[&str]) -> CommandList {
        let mut list = Vec::new();
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            self.rest = "";
        }
        loop {
            self.skip_lines();
            let is_closed = self.rest.starts_with(')') || self.rest.starts_with(";;");
            if self.rest.is_empty() || is_closed || ends.contains(&self.peek_word()) {
                break;
            }
            let (before, negated) = (self.rest.len(), self.keyword("!"));
            let node = self.node();
            while self.redirection().is_some() {}
            list.push(Item { node, negated, then: self.link() });
            if self.rest.len() == before {
                self.next();
            }
        }
        self.depth -= 1;
        list
    }

    fn link(&mut self) -> Connector {
        use Connector::{And, Background, Next, Or, Pipe};
        let links = [("&&", And), ("||", Or), ("|&", Pipe), ("|", Pipe), ("&", Background), (";", Next)];
        if self.rest.starts_with(";;") {
            return Next;
        }
        links.into_iter().find(|(sign, _)| self.eat(sign)).map_or(Next, |(_, link)| link)
    }

    fn node(&mut self) -> ShellNode {
        if self.keyword("if") {
            let mut parts = vec![self.list(&["then"])];
            while ["then", "elif", "else"].iter().any(|word| self.keyword(word)) {
                parts.push(self.list(&["then", "elif", "else", "fi"]));
            }
            self.keyword("fi");
            ShellNode::Branches(parts)
        } else if let Some(word) = ["until", "while"].into_iter().find(|word| self.keyword(word)) {
            ShellNode::Loop { until: word == "until", condition: self.list(&["do"]), body: self.block("do", "done") }
        } else if self.keyword("for") {
            let name = if self.arithmetic() { String::new() } else { literal(&self.word()) };
            let values = if self.keyword("in") { self.words() } else { Vec::new() };
            self.eat(";");
            ShellNode::For { name, values, body: self.block("do", "done") }
        } else if self.keyword("case") {
            self.case()
        } else if self.peek_word() == "{" {
            ShellNode::Group(self.block("{", "}"))
        } else if self.arithmetic() {
            ShellNode::Simple(Vec::new())
        } else if self.eat("(") {
            ShellNode::Group(self.parenthesised())
        } else {
            let declared = self.keyword("function");
            let words = if declared { vec![self.word()] } else { self.words() };
            self.skip_blanks();
            match words.as_slice() {
                [name] if self.eat("()") || declared => {
                    ShellNode::Function { name: literal(name), body: self.block("{", "}").into() }
                }
                _ => ShellNode::Simple(words),
            }
        }
    }

    fn block(&mut self, open: &str, close: &str) -> CommandList {
        self.skip_lines();
        let list = if self.keyword(open) { self.list(&[close]) } else { Vec::new() };
        self.keyword(close);
        list
    }

    fn parenthesised(&mut self) -> CommandList {
        let list = self.list(&[]);
        self.eat(")");
        list
    }

    fn case(&mut self) -> ShellNode {
        self.word();
        self.keyword("in");
        let mut arms = Vec::new();
        self.skip_lines();
        while !self.rest.is_empty() && !self.keyword("esac") {
            self.through(')');
            arms.push(self.list(&["esac"]));
            self.eat(";;");
            self.skip_lines();
        }
        ShellNode::Branches(arms)
    }

    /// A command that is redirected to bash's `/dev/tcp` reads as the `nc` that it stands for.
    fn words(&mut self) -> Vec<Word> {
        let (mut words, mut socket) = (Vec::new(), None);
        loop {
            while let Some(target) = self.redirection() {
                socket = socket.or(literal(&target).starts_with("/dev/tcp/").then_some(target));
            }
            match self.word() {
                word if !word.is_empty() => words.push(word),
                _ => return socket.map_or(words, |socket| vec![vec![WordPart::Text("nc".into())], socket]),
            }
        }
    }

    /// Gives the file that it names, if it names one.
    fn redirection(&mut self) -> Option<Word> {
        self.skip_blanks();
        let sign = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        if !sign.starts_with(['<', '>']) && !sign.starts_with("&>") {
            return None;
        }
        self.rest = sign.trim_start_matches(['<', '>', '&']);
        if self.eat("(") {
            self.parenthesised();
        } else if sign.starts_with("<<") && !sign.starts_with("<<<") {
            self.eat("-");
            let marker = literal(&self.word());
            self.heredocs.push(marker);
        } else {
            return Some(self.word());
        }
        Some(Word::new())
    }

    /// Empty if no word starts here.
    fn word(&mut self) -> Word {
        self.skip_blanks();
        let (mut word, mut quoted) = (Word::new(), false);
        while self.rest.starts_with(|c| quoted || !ends_word(c)) {
            match self.next() {
                Some('"') => {
                    quoted = !quoted;
                    push_text(&mut word, "");
                }
                Some('\'') if !quoted => push_text(&mut word, self.through('\'')),
                Some('`') => {
                    let mut inner = Parser { rest: self.through('`'), depth: self.depth, heredocs: Vec::new() };
                    word.push(WordPart::Output(inner.script()));
                }
                Some('$') => word.push(self.expansion(quoted)),
                Some('\\') if self.eat("\n") => {}
                Some('\\') => self.next().into_iter().for_each(|c| push_text(&mut word, c.encode_utf8(&mut [0; 4]))),
                other => other.into_iter().for_each(|c| push_text(&mut word, c.encode_utf8(&mut [0; 4]))),
            }
        }
        word
    }

    /// What follows a `$`.
    fn expansion(&mut self, quoted: bool) -> WordPart {
        let variable = |name: &str, default: Option<&str>| WordPart::Variable {
            name: name.to_owned(),
            default: default.map(|default| default.trim_matches(['"', '\'']).to_owned()),
            quoted,
        };
        if self.rest.starts_with("((") && self.arithmetic() {
            return WordPart::Output(Vec::new());
        }
        if self.eat("(") {
            return WordPart::Output(self.parenthesised());
        }
        if self.eat("{") {
            let inner = self.through('}');
            let split = inner.split_once(":-").or(inner.split_once(":="));
            return split.map_or_else(|| variable(inner, None), |(name, default)| variable(name, Some(default)));
        }
        let length = match self.rest.starts_with(|c: char| c.is_ascii_digit() || "@*#?!$".contains(c)) {
            true => 1,
            false => self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(self.rest.len()),
        };
        let (name, rest) = self.rest.split_at(length);
        self.rest = rest;
        variable(name, None)
    }

    /// Skips `((...))`.
    fn arithmetic(&mut self) -> bool {
        self.skip_blanks();
        let found = self.eat("((");
        let mut open = if found { 2 } else { 0 };
        while open > 0 {
            match self.next() {
                Some('(') => open += 1,
                Some(')') | None => open -= 1,
                Some(_) => {}
            }
        }
        found
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n');
        }
    }

    fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.eat("\n") {
            for marker in std::mem::take(&mut self.heredocs) {
                while !self.rest.is_empty() && self.through('\n').trim() != marker {}
            }
            self.skip_blanks();
        }
    }

    fn peek_word(&mut self) -> &'a str {
        self.skip_blanks();
        self.rest.split(ends_word).next().unwrap_or_default()
    }

    fn keyword(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    /// Reads past `end`, and gives what came before it.
    fn through(&mut self, end: char) -> &'a str {
        let (before, after) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = after;
        before
    }
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

fn push_text(word: &mut Word, text: &str) {
    match word.last_mut() {
        Some(WordPart::Text(last)) => last.push_str(text),
        _ => word.push(WordPart::Text(text.to_owned())),
    }
}

/// The word as written, with `$` in place of each expansion.
pub fn literal(word: &Word) -> String {
    word.iter().map(|part| if let WordPart::Text(text) = part { text.as_str() } else { "$" }).collect()
}
