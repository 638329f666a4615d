//! Conditions, and the branches that test them.

use wes_core::{Fallible, error};

use super::Lowering;
use super::control::jump_to;
use crate::ir::{Author, Instruction, Reach};
use crate::isa::{Addressing, Mnemonic};
use crate::resolve::{already_reported, violation};
use crate::syntax::{Node, Rule};

#[derive(Clone, Copy)]
pub enum Condition {
    /// The branch that is taken when it holds.
    Flag(Mnemonic),
    Greater,
    LessOrEqual,
}

impl Condition {
    pub const EQUAL: Condition = Condition::flag(b"beq");
    const UNEQUAL: Condition = Condition::flag(b"bne");

    const fn flag(branch: &[u8; 3]) -> Condition {
        Condition::Flag(Mnemonic(*branch))
    }

    fn negated(self) -> Condition {
        match self {
            Condition::Flag(branch) => Condition::Flag(branch.opposite().unwrap_or(branch)),
            Condition::Greater => Condition::LessOrEqual,
            Condition::LessOrEqual => Condition::Greater,
        }
    }
}

/// What joins a chain of tests.
#[derive(Clone, Copy)]
pub enum Joiner {
    And,
    Or,
}

/// The outcome of a test, or of a chain of them, on which a jump is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JumpIf {
    True,
    False,
}

/// `c` or `!c`, or in K65 `c+?` or `c-?`.
fn flag_condition(node: Node) -> Fallible<Condition> {
    let text = node.text();
    let letter = text.iter().find(|letter| letter.is_ascii_alphabetic()).map(u8::to_ascii_lowercase);
    let is_set = match letter {
        Some(b'c') => Condition::flag(b"bcs"),
        Some(b'z') => Condition::flag(b"beq"),
        Some(b'n') => Condition::flag(b"bmi"),
        Some(b'v') => Condition::flag(b"bvs"),
        // The check of the dialect refuses K65's `o`.
        _ if node.letter() == b'o' => return Err(already_reported()),
        _ => {
            return Err(error(node.span(), "no branch tests this flag")
                .help("the flags of a condition are `c`, `z`, `n` and `v`"));
        }
    };
    let is_negated = matches!(text, [b'!', b'A'..=b'z'] | [_, b'-', b'?']);
    Ok(if is_negated { is_set.negated() } else { is_set })
}

impl<'a> Lowering<'_, 'a> {
    fn condition(&mut self, node: Node) -> Fallible<Condition> {
        let condition = match node.text() {
            b">" => Condition::Greater,
            b"<=" => Condition::LessOrEqual,
            b"<" => Condition::flag(b"bcc"),
            b">=" => Condition::flag(b"bcs"),
            b"==" => Condition::EQUAL,
            b"!=" => Condition::UNEQUAL,
            b"<0" => Condition::flag(b"bmi"),
            b">=0" => Condition::flag(b"bpl"),
            b"<<=" => Condition::flag(b"bvs"),
            b">>=" => Condition::flag(b"bvc"),
            _ => flag_condition(node)?,
        };
        if matches!(condition, Condition::Greater | Condition::LessOrEqual) {
            let warning = violation("K816-W0157", node.span(), format!("`{}` takes two branches", node.show()));
            self.program.report(warning.help("compare with the next number up, and use `>=` or `<`").warning());
        }
        Ok(condition)
    }

    /// Lowers a test's compare or step, and gives its condition.
    fn test(&mut self, node: Node<'a>) -> Fallible<Condition> {
        if node.first().is(Rule::condition) {
            return self.condition(node.first());
        }
        let statement = node.first();
        let sign = statement.first().next();
        let is_step = sign.is(Rule::step) && matches!(sign.text(), b"++" | b"--");
        let is_compare = sign.is(Rule::action) && sign.text().ends_with(b"?");
        if !is_step && !is_compare {
            return Err(violation(
                "K816-E0179",
                statement.span(),
                "only a compare or a step may come before a condition",
            )
            .help("use `a?m`, `x?m`, `y?m`, `a&?m`, `++` or `--`; put any other statement on the line before"));
        }
        self.simple(statement)?;
        if statement.next().exists() {
            self.condition(statement.next())
        } else if is_step {
            Ok(Condition::UNEQUAL)
        } else {
            Err(violation("K816-E0179", statement.span(), "a compare needs a condition after it")
                .help("add one such as `==` or `<`, on the same line"))
        }
    }

    /// Goes where `jump` does if a condition holds.
    fn branch(&mut self, condition: Condition, jump: Instruction) {
        // No branch goes through a pointer, so the opposite one skips the jump.
        if jump.target().is_none() {
            let over = self.new_label();
            self.branch(condition.negated(), jump_to(over));
            self.add_instruction(jump);
            self.place(over);
            return;
        }
        let reach = if jump.is(b"jml") { Reach::Far } else { Reach::Near };
        let branch = |mnemonic| Instruction {
            reach,
            ..Instruction::of(mnemonic, Addressing::Relative, jump.value, jump.author)
        };
        match condition {
            Condition::Flag(mnemonic) => self.add_instruction(branch(&mnemonic.0)),
            Condition::LessOrEqual => {
                self.add_instruction(branch(b"bcc"));
                self.add_instruction(branch(b"beq"));
            }
            Condition::Greater => {
                let over = self.new_label();
                let skip = Instruction::of(b"beq", Addressing::Relative, over, Author::Compiler);
                self.add_instruction(Instruction { guards_next: true, ..skip });
                self.add_instruction(branch(b"bcs"));
                self.place(over);
            }
        }
    }

    /// Goes where `jump` does if a chain of tests comes out as `outcome`. `lower` gives the condition of each test.
    pub(super) fn chain_of(
        &mut self,
        tests: impl Iterator<Item = Node<'a>>,
        joiner: Joiner,
        outcome: JumpIf,
        jump: Instruction,
        lower: impl Fn(&mut Self, Node<'a>) -> Fallible<Condition>,
    ) {
        // One false test decides `&`, and one true test `|`.
        let deciding = match joiner {
            Joiner::And => JumpIf::False,
            Joiner::Or => JumpIf::True,
        };
        let mut tests = tests.peekable();
        let mut over = None;
        let outer = self.span;
        while let Some(test) = tests.next() {
            self.span = test.span();
            let condition = lower(self, test);
            let Some(condition) = self.program.check(condition) else { continue };
            let is_last = tests.peek().is_none();
            let jumps_if = if is_last { outcome } else { deciding };
            let condition = if jumps_if == JumpIf::True { condition } else { condition.negated() };
            // A test that decides against the jump skips the rest of the chain.
            let jump = if jumps_if == outcome { jump } else { jump_to(self.label_on_demand(&mut over)) };
            self.branch(condition, jump);
        }
        if let Some(over) = over {
            self.place(over);
        }
        self.span = outer;
    }

    /// Likewise, for the tests of an `if` or a `while`.
    pub(super) fn tests(&mut self, node: Node<'a>, outcome: JumpIf, jump: Instruction) {
        let sign = node.child(Rule::joiner).map(Node::letter);
        if let Some(other) = node.all(Rule::joiner).find(|other| Some(other.letter()) != sign) {
            let mixed = violation("K816-E0183", other.span(), "a chain of tests has `|` or `&`, never both");
            self.program.report(mixed.help("nest one `if` inside another"));
        }
        let joiner = if sign == Some(b'&') { Joiner::And } else { Joiner::Or };
        self.chain_of(node.all(Rule::test), joiner, outcome, jump, Self::test);
    }
}
