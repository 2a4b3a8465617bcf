//! A test's verdict and evidence, for a terminal and as JUnit XML.

use serde::Serialize;

use crate::error::Error;
use crate::output;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    NotJudged,
}

#[derive(Serialize)]
pub struct Finding {
    pub number: u8,
    name: &'static str,
    pub outcome: Outcome,
    evidence: Vec<String>,
    /// The change that would mend a failure.
    fix: Option<String>,
    pub seconds: f64,
}

impl Finding {
    pub fn new(number: u8, name: &'static str) -> Self {
        Self {
            number,
            name,
            outcome: Outcome::Passed,
            evidence: Vec::new(),
            fix: None,
            seconds: 0.0,
        }
    }

    pub fn note(&mut self, evidence: impl Into<String>) {
        self.evidence.push(evidence.into());
    }

    /// The first fix stands.
    pub fn fail(&mut self, evidence: impl Into<String>, fix: impl Into<String>) {
        self.note(evidence);
        self.outcome = Outcome::Failed;
        self.fix.get_or_insert(fix.into());
    }

    pub fn cannot_judge(&mut self, why: impl Into<String>) {
        self.note(why);
        if self.outcome == Outcome::Passed {
            self.outcome = Outcome::NotJudged;
        }
    }

    pub fn print(&self) -> Result<(), Error> {
        let verdict = match self.outcome {
            Outcome::Passed => "PASS",
            Outcome::Failed => "FAIL",
            Outcome::NotJudged => "COULD NOT BE JUDGED",
        };
        output::line(format!("{verdict}  {}. {}", self.number, self.name))?;
        self.evidence
            .iter()
            .try_for_each(|line| output::line(format!("      {line}")))?;
        self.fix
            .iter()
            .try_for_each(|fix| output::line(format!("      Fix: {fix}")))
    }
}

/// A test that could not be judged is an `error`, never `skipped`, which CI would take for success.
pub fn junit(findings: &[Finding]) -> String {
    let count = |outcome| {
        findings
            .iter()
            .filter(|finding| finding.outcome == outcome)
            .count()
    };
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"hookwell drill\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n",
        findings.len(),
        count(Outcome::Failed),
        count(Outcome::NotJudged)
    );
    for Finding {
        number,
        name,
        outcome,
        evidence,
        fix,
        seconds,
    } in findings
    {
        let evidence = evidence
            .iter()
            .map(|line| escape(line))
            .collect::<Vec<_>>()
            .join("\n");
        let inner = match outcome {
            Outcome::Passed => format!("<system-out>{evidence}</system-out>"),
            Outcome::Failed => format!(
                "<failure message=\"{}\">{evidence}</failure>",
                escape(fix.as_deref().unwrap_or_default())
            ),
            Outcome::NotJudged => {
                format!("<error message=\"could not be judged\">{evidence}</error>")
            }
        };
        xml += &format!(
            "  <testcase classname=\"drill\" name=\"{number}. {name}\" time=\"{seconds:.1}\">{inner}</testcase>\n"
        );
    }
    xml + "</testsuite>\n"
}

fn escape(text: &str) -> String {
    output::printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_not_be_judged_is_an_error_and_evidence_stays_text() {
        let mut finding = Finding::new(1, "A test");
        finding.cannot_judge("<a>\0&");
        let xml = junit(&[finding]);
        assert!(
            xml.contains(r#"errors="1""#) && xml.contains(r">&lt;a&gt;\u{0}&amp;</error>"),
            "{xml}"
        );
    }
}
