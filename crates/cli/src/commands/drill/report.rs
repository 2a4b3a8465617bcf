//! A test's grade and evidence, for a terminal and as JUnit XML.

use serde::Serialize;

use crate::error::Error;
use crate::output;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Passed,
    Failed,
    NotJudged,
}

#[derive(Serialize)]
pub struct Report {
    pub number: u8,
    name: &'static str,
    pub outcome: Grade,
    evidence: Vec<String>,
    /// The change that would mend a failure.
    fix: Option<String>,
    pub seconds: f64,
}

impl Report {
    pub fn new(number: u8, name: &'static str) -> Self {
        Self {
            number,
            name,
            outcome: Grade::Passed,
            evidence: Vec::new(),
            fix: None,
            seconds: 0.0,
        }
    }

    pub fn note(&mut self, evidence: impl Into<String>) {
        self.evidence.push(evidence.into());
    }

    /// Marks the test as failed. If it fails more than once, only the first fix is kept.
    pub fn fail(&mut self, evidence: impl Into<String>, fix: impl Into<String>) {
        self.note(evidence);
        self.outcome = Grade::Failed;
        self.fix.get_or_insert(fix.into());
    }

    pub fn cannot_judge(&mut self, why: impl Into<String>) {
        self.note(why);
        if self.outcome == Grade::Passed {
            self.outcome = Grade::NotJudged;
        }
    }

    pub fn print(&self) -> Result<(), Error> {
        let grade = match self.outcome {
            Grade::Passed => "PASS",
            Grade::Failed => "FAIL",
            Grade::NotJudged => "COULD NOT BE JUDGED",
        };
        output::line(format!("{grade}  {}. {}", self.number, self.name))?;
        self.evidence
            .iter()
            .try_for_each(|line| output::line(format!("      {line}")))?;
        self.fix
            .iter()
            .try_for_each(|fix| output::line(format!("      Fix: {fix}")))
    }
}

/// A test that could not be judged is an `error`, never `skipped`, which CI would take for success.
pub fn junit(reports: &[Report]) -> String {
    let count = |outcome| {
        reports
            .iter()
            .filter(|report| report.outcome == outcome)
            .count()
    };
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"hookwell drill\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n",
        reports.len(),
        count(Grade::Failed),
        count(Grade::NotJudged)
    );
    for Report {
        number,
        name,
        outcome,
        evidence,
        fix,
        seconds,
    } in reports
    {
        let evidence = evidence
            .iter()
            .map(|line| escape(line))
            .collect::<Vec<_>>()
            .join("\n");
        let inner = match outcome {
            Grade::Passed => format!("<system-out>{evidence}</system-out>"),
            Grade::Failed => format!(
                "<failure message=\"{}\">{evidence}</failure>",
                escape(fix.as_deref().unwrap_or_default())
            ),
            Grade::NotJudged => {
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
        let mut report = Report::new(1, "A test");
        report.cannot_judge("<a>\0&");
        let xml = junit(&[report]);
        assert!(
            xml.contains(r#"errors="1""#) && xml.contains(r">&lt;a&gt;\u{0}&amp;</error>"),
            "{xml}"
        );
    }
}
