//! Timing whole processes side by side, after checking that they agree.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

/// One tool's way to do a workload.
#[derive(Clone)]
pub struct Entrant {
    pub name: String,
    /// Run once and not timed, to make what the commands need.
    pub beforehand: Vec<String>,
    /// Run one after another and timed together. The program `wes` is the one under test; `< FILE` may end a line.
    pub commands: Vec<String>,
    /// Run once and not timed, to turn the output into something that can be compared.
    pub afterwards: Vec<String>,
    /// The file that must be the same for every entrant. Empty if each makes something else.
    pub output: String,
}

impl Entrant {
    pub fn new(name: &str, command: &str, output: &str) -> Self {
        Self {
            name: name.into(),
            beforehand: Vec::new(),
            commands: vec![command.into()],
            afterwards: Vec::new(),
            output: output.into(),
        }
    }

    /// One whose output is compared with no other's.
    pub fn alone(name: &str, command: &str) -> Self {
        Self::new(name, command, "")
    }

    pub fn then(mut self, command: &str) -> Self {
        self.commands.push(command.into());
        self
    }

    /// The same commands, run by another build of wes.
    pub fn with_wes(&self, build: &Path) -> Self {
        let name = build.display().to_string();
        let program = shlex::try_quote(&name).unwrap();
        let commands = self.commands.iter().map(|line| line.replacen("wes", &program, 1)).collect();
        Self { name, commands, ..self.clone() }
    }

    pub fn beforehand(mut self, command: &str) -> Self {
        self.beforehand.push(command.into());
        self
    }

    pub fn afterwards(mut self, command: &str) -> Self {
        self.afterwards.push(command.into());
        self
    }
}

/// The same job for several tools.
pub struct Workload {
    pub name: &'static str,
    /// Writes the input files into an empty folder, and returns the entrants. The first is wes.
    pub prepare: fn(&Path) -> Vec<Entrant>,
}

pub struct Timing {
    pub entrant: String,
    pub median: Duration,
    pub peak_kib: u64,
}

/// Runs commands in one folder.
pub struct Track<'a> {
    pub wes: &'a Path,
    pub folder: &'a Path,
}

impl Track<'_> {
    fn command(&self, prefix: &[&str], line: &str) -> Command {
        let mut words = shlex::split(line).expect("a command line");
        let input = words.iter().position(|word| word == "<").and_then(|at| words.split_off(at).pop());
        let input = input.map_or(Stdio::null(), |name| fs::File::open(self.folder.join(name)).unwrap().into());
        // Searching the path is no part of the tool's time.
        let found =
            || env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(&words[0])).find(|path| path.is_file());
        let program = if words[0] == "wes" {
            self.wes.to_owned()
        } else {
            found().unwrap_or_else(|| panic!("{} is not installed", words[0]))
        };
        words[0] = program.to_string_lossy().into_owned();
        words.splice(0..0, prefix.iter().map(|word| word.to_string()));
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(self.folder).stdin(input);
        command
    }

    pub fn run(&self, line: &str) {
        let output = self.command(&[], line).output().unwrap();
        assert!(output.status.success(), "`{line}` failed:\n{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Whether all of an entrant's commands succeed.
    pub fn can_run(&self, entrant: &Entrant) -> bool {
        entrant.commands.iter().all(|line| self.command(&[], line).output().unwrap().status.success())
    }

    fn time(&self, entrant: &Entrant) -> Duration {
        let time = |line: &String| {
            let mut command = self.command(&[], line);
            command.stdout(Stdio::null()).stderr(Stdio::null());
            let start = Instant::now();
            assert!(command.status().unwrap().success());
            start.elapsed()
        };
        // Every run makes its file afresh, as some file systems flush one that is overwritten.
        let _ = fs::remove_file(self.folder.join(if entrant.output.is_empty() { "out" } else { &entrant.output }));
        entrant.commands.iter().map(time).sum()
    }

    /// By GNU time, because a child of this large process would start with its parent's figure.
    fn peak_kib(&self, entrant: &Entrant) -> u64 {
        let peak = |line: &String| {
            self.command(&["time", "-f", "%M", "-o", "peak"], line).output().expect("GNU time is installed");
            fs::read_to_string(self.folder.join("peak")).unwrap().trim().parse().unwrap()
        };
        entrant.commands.iter().map(peak).max().unwrap_or(0)
    }

    /// Checks that the entrants make the same file.
    pub fn check(&self, entrants: &[Entrant]) {
        let output = |entrant: &Entrant| {
            for line in entrant.beforehand.iter().chain(&entrant.commands).chain(&entrant.afterwards) {
                self.run(line);
            }
            (!entrant.output.is_empty()).then(|| fs::read(self.folder.join(&entrant.output)).unwrap())
        };
        let expected = output(&entrants[0]);
        for entrant in &entrants[1..] {
            let agrees = output(entrant).is_none_or(|bytes| Some(bytes) == expected);
            assert!(agrees, "{} and {} disagree", entrants[0].name, entrant.name);
        }
    }

    /// Runs the entrants in turn, so that any other load falls on all alike, for about `budget`.
    pub fn race(&self, entrants: &[Entrant], budget: Duration) -> Vec<Timing> {
        self.check(entrants);
        let start = Instant::now();
        let mut times = vec![Vec::new(); entrants.len()];
        while times[0].len() < 5 || start.elapsed() < budget {
            for (entrant, times) in entrants.iter().zip(&mut times) {
                times.push(self.time(entrant));
            }
        }
        let timing = |(entrant, mut times): (&Entrant, Vec<Duration>)| {
            times.sort();
            Timing { entrant: entrant.name.clone(), median: times[times.len() / 2], peak_kib: self.peak_kib(entrant) }
        };
        entrants.iter().zip(times).map(timing).collect()
    }
}
