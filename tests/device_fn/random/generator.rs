//! Writes random element functions as Rust source.
//!
//! They use only operations that IEEE 754 rounds exactly and integers that cannot panic, so every path must give
//! the very same values. Products are clamped, so that loops do not overflow.

use crate::harness::Random;

const FLOATS: [&str; 4] = ["a", "b", "x", "y"];
const ASSIGNABLE: [&str; 2] = ["x", "y"];

const EDGES: [&str; 4] = ["zero", "clamp", "wrap", "reflect"];

/// The text of a module of `count` element functions.
pub fn module(seed: u64, count: usize) -> String {
    let mut generator = Generator::new(seed);
    let names: Vec<_> = (0..count).map(|number| format!("body{number}")).collect();
    generator.line(&format!("bodies!({});", names.join(", ")));
    names.iter().for_each(|name| generator.function(name));
    generator.text
}

/// The same for functions of a `Near` and a `Grid`, which take turns in their edges and ranks.
pub fn module_of_fields(seed: u64, count: usize) -> String {
    let mut generator = Generator::new(seed);
    generator.line("crate::fields::harness::twins! {");
    (0..count).for_each(|number| generator.function_of_fields(number));
    generator.line("}");
    // Its twin computes in `f64`.
    generator.text.replace("_f32", "")
}

struct Generator {
    random: Random,
    text: String,
    /// The blocks, and of those the loops, around the next line.
    depth: usize,
    loops: usize,
    /// Those of the function's `Near` and `Grid`, if it has them.
    ranks: Option<[usize; 2]>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut generator =
            Self { random: Random(seed), text: String::new(), depth: 0, loops: 0, ranks: None };
        generator.line("//! Written by `generator.rs`. Do not edit it: `mod.rs` says how to write it again.");
        generator.line("#![allow(unused, clippy::all, reason = \"random code is not tidy\")]\n");
        generator.line(&format!("pub const SEED: u64 = {seed};"));
        generator
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "    ".repeat(self.depth));
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.below(choices.len())]
    }

    fn function(&mut self, name: &str) {
        self.line("\n#[situ::device_fn]");
        self.line(&format!("fn {name}(a: f32, b: f32, n: i32) -> f32 {{"));
        self.depth += 1;
        self.line("let (mut x, mut y, mut k) = (a, b, n);");
        (0..3).for_each(|_| self.statement());
        self.line("x + 0.5 * y + (k % 16) as f32");
        self.depth -= 1;
        self.line("}");
    }

    fn function_of_fields(&mut self, number: usize) {
        let ranks @ [near, grid] = [1 + number % 3, 1 + number / 3 % 3];
        self.ranks = Some(ranks);
        self.line(&format!("\n#[edge = {}]", EDGES[number % EDGES.len()]));
        self.line(&format!("fn body{number}(u: Near<{near}>, g: Grid<{grid}>, a, n) {{"));
        // One level less than the others have, since each read is a derivative of its own.
        self.depth += 2;
        self.line("let mut k = n;");
        let (b, x) = (self.read(true), self.read(false));
        self.line(&format!("let (b, mut x, mut y) = ({b}, {x}, a);"));
        self.repeat(number.is_multiple_of(2));
        self.statement();
        self.line("x + 0.5 * y * b");
        self.depth -= 2;
        self.line("}");
    }

    /// An element of the `Near` or the `Grid`.
    fn read(&mut self, is_near: bool) -> String {
        let rank = self.ranks.expect("the function has fields")[usize::from(!is_near)];
        let constants = ["-2", "-1", "0", "1", "5", "i32::MIN", "i32::MAX"];
        let computed =
            ["0", "k", "k % 3", "k.wrapping_mul(1 << 30)", "(a * 2.0) as i32", "(a * 1e20) as i32"];
        let choices: &[_] = if self.random.below(2) == 0 { &constants } else { &computed };
        let indices: Vec<_> = (0..rank).map(|_| self.pick(choices)).collect();
        format!("{}[[{}]]", if is_near { "u" } else { "g" }, indices.join(", "))
    }

    /// `head { first; random statements }`.
    fn block(&mut self, head: &str, first: Option<String>) {
        self.line(&format!("{head} {{"));
        self.depth += 1;
        first.iter().for_each(|line| self.line(line));
        (0..2).for_each(|_| self.statement());
        self.depth -= 1;
        self.line("}");
    }

    fn statement(&mut self) {
        // Outer statements are mostly blocks, and the innermost never are.
        let (first, kinds) = [(3, 6), (0, 9), (0, 5)][self.depth.min(3) - 1];
        match first + self.random.below(kinds) {
            0 | 1 => self.fill("if ? { ! }"),
            2 => self.fill("k = #;"),
            3 | 4 => {
                let (variable, operator) = (self.pick(&ASSIGNABLE), self.pick(&["=", "+=", "-="]));
                self.fill(&format!("{variable} {operator} $;"));
            }
            5 => {
                let condition = self.expand("?", 2);
                self.block(&format!("if {condition}"), None);
                self.block("else", None);
            }
            kind => self.repeat(kind == 6),
        }
    }

    fn repeat(&mut self, is_while: bool) {
        let level = self.loops;
        self.loops += 1;
        if is_while {
            let condition = self.expand("?", 1);
            self.line(&format!("let mut round{level} = 0;"));
            let head = format!("'loop{level}: while round{level} < 4 && {condition}");
            self.block(&head, Some(format!("round{level} += 1;")));
        } else {
            let range = self.pick(&["0..3", "0..(# & 3)", "(-1..=(# % 3)).rev()", "((# % 4)..5).step_by(2)"]);
            let head = format!("'loop{level}: for i in {}", self.expand(range, 1));
            self.block(&head, Some("k = k.wrapping_add(i);".into()));
        }
        self.loops -= 1;
    }

    fn fill(&mut self, template: &str) {
        let line = self.expand(template, 2);
        self.line(&line);
    }

    /// `template` with a float for each `$`, an `i32` for `#`, a `bool` for `?` and a jump for `!`.
    fn expand(&mut self, template: &str, budget: usize) -> String {
        let mut expand = |symbol| {
            let choice = match (symbol, budget) {
                ('$', 0) if self.ranks.is_some() && self.random.below(3) == 0 => {
                    let is_near = self.random.below(2) == 0;
                    return self.read(is_near);
                }
                ('$', 0) => self.pick(&FLOATS),
                ('$', _) => self.pick(&[
                    "($ + $)",
                    "($ - $)",
                    "($ - 0.75)",
                    "($ * $).clamp(-8.0, 8.0)",
                    "($ / ($.abs() + 1.0))",
                    "($.abs() + 0.5).sqrt()",
                    "$.max($)",
                    "$.min($)",
                    "(-$).floor()",
                    "((# % 5) as f32)",
                    "(if ? { $ } else { $ })",
                    "(match # & 3 { 0 => $, 1 | 2 if ? => $, _ => 1.25_f32 })",
                    "[$, $][(# & 1) as usize]",
                ]),
                ('#', 0) => self.pick(&["n", "k"]),
                ('#', _) => self.pick(&[
                    "#.wrapping_mul(#)",
                    "#.wrapping_sub(7)",
                    "(# ^ (# >> 1))",
                    "(# / 3)",
                    "#.rem_euclid(5)",
                    "(# as u8 as i32)",
                    "(($ * 3.0) as i32)",
                    "i32::from(?)",
                ]),
                ('?', 0) => self.pick(&["(a < b)", "(x > 0.25)", "(y < a)", "(k % 2 == 0)"]),
                ('?', _) => {
                    self.pick(&["($ < $)", "($ >= 0.5)", "(# <= #)", "(? && ?)", "(? || ?)", "(? ^ ?)"])
                }
                ('!', _) => return self.jump(),
                _ => return symbol.to_string(),
            };
            if budget == 0 { choice.to_owned() } else { self.expand(choice, budget - 1) }
        };
        template.chars().map(&mut expand).collect()
    }

    fn jump(&mut self) -> String {
        match self.pick(&["break", "break", "continue", "continue", "return"]) {
            keyword if keyword != "return" && self.loops > 0 => {
                format!("{keyword} 'loop{};", self.random.below(self.loops))
            }
            _ => self.expand("return $;", 1),
        }
    }
}
