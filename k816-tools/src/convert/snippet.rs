//! K816 text whose labels have no names yet.

/// Text with labels in it, whose names depend on the sections that they end up in.
#[derive(Clone, Debug, Default)]
pub struct Snippet(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    /// By its number in the module.
    Label(usize),
}

impl Snippet {
    pub fn of(text: impl Into<String>) -> Snippet {
        Snippet(vec![Part::Text(text.into())])
    }

    pub fn label(label: usize) -> Snippet {
        Snippet(vec![Part::Label(label)])
    }

    /// Both texts become parts of their own, even if they are empty, so that what is between can be found again.
    pub fn wrapped(mut self, before: &str, after: &str) -> Snippet {
        self.0.insert(0, Part::Text(before.into()));
        self.0.push(Part::Text(after.into()));
        self
    }

    pub fn then(mut self, other: Snippet) -> Snippet {
        self.0.extend(other.0);
        self
    }

    pub fn has_several_parts(&self) -> bool {
        self.0.len() > 1
    }

    /// Its text, if it is a width statement.
    pub fn width(&self) -> Option<&str> {
        match &self.0[..] {
            [Part::Text(text)] if text.starts_with('@') => Some(text),
            _ => None,
        }
    }

    pub fn labels(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().filter_map(|part| match part {
            Part::Label(label) => Some(*label),
            Part::Text(_) => None,
        })
    }

    /// `names` has the name of each label.
    pub fn text(&self, names: &[String]) -> String {
        let text = |part| match part {
            &Part::Label(label) => names[label].as_str(),
            Part::Text(text) => text,
        };
        self.0.iter().map(text).collect()
    }
}
