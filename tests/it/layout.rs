//! The shape of the source: imports run one way, and the architecture's walk names code that exists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A path from the crate's root, such as `["upkeep", "sweep"]`.
type Name = Vec<String>;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The code of each module in a directory, without comments and inline tests.
fn read(directory: &Path, parent: &[String], modules: &mut BTreeMap<Name, String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let name = match stem {
            "tests" => continue,
            "main" if directory.join("lib.rs").exists() => continue,
            "lib" | "main" | "mod" => parent.to_vec(),
            _ => [parent, &[stem.to_owned()]].concat(),
        };
        if path.is_dir() {
            read(&path, &name, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = code.lines().filter_map(|line| line.split("//").next());
            modules.insert(name, lines.collect::<Vec<_>>().join(" "));
        }
    }
}

/// Every path in some code, with the groups of `use a::{b, c}` spelled out.
fn paths(code: &str) -> Vec<Name> {
    let (mut found, mut groups, mut current) = (Vec::new(), vec![String::new()], String::new());
    for character in code.chars().chain([' ']) {
        let prefix = groups.last().cloned().unwrap_or_default();
        match character {
            ':' | '_' | 'a'..='z' | 'A'..='Z' | '0'..='9' => current.push(character),
            '{' if current.ends_with("::") => groups.push(prefix + &std::mem::take(&mut current)),
            _ => {
                let path = prefix + &current;
                if !current.is_empty() && path.contains("::") {
                    found.push(path.split("::").map(String::from).collect());
                }
                current.clear();
                if character == '}' && groups.len() > 1 {
                    groups.pop();
                }
            }
        }
    }
    found
}

/// The module that defines what `path` names in module `from`, following re-exports. None for another crate's.
fn home(modules: &BTreeMap<Name, String>, from: &Name, path: &[String]) -> Option<Name> {
    let mut module = from.clone();
    for (index, part) in path.iter().enumerate() {
        let child = [&module[..], std::slice::from_ref(part)].concat();
        match part.as_str() {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ if modules.contains_key(&child) => module = child,
            _ if index == 0 => return None,
            _ if module == *from => break,
            _ => {
                let uses = modules[&module]
                    .split(';')
                    .filter(|item| item.contains("use "));
                let imported = uses.flat_map(paths).find(|used| used.last() == Some(part));
                return imported.map_or(Some(module.clone()), |used| home(modules, &module, &used));
            }
        }
    }
    Some(module)
}

/// The modules that can reach themselves. Among siblings, a module counts together with its children.
fn in_circles(modules: &BTreeMap<Name, String>) -> BTreeSet<String> {
    let mut imports = BTreeSet::new();
    for (from, code) in modules {
        let is_export = |item: &&str| {
            ["pub use ", ") use "]
                .iter()
                .any(|word| item.contains(word))
        };
        let used = code
            .split(';')
            .filter(|item| !is_export(item))
            .flat_map(paths);
        for to in used.filter_map(|path| home(modules, from, &path)) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            // A module's own file is a sibling of its children.
            let sibling = |name: &Name| {
                format!(
                    "{}::{}",
                    name[..shared].join("::"),
                    name.get(shared).map_or("self", |part| part)
                )
            };
            if to != *from {
                imports.insert((sibling(from), sibling(&to)));
            }
        }
    }
    // What imports nothing, or is imported by nothing, is in no circle.
    loop {
        let (importers, imported): (BTreeSet<_>, BTreeSet<_>) = imports.iter().cloned().unzip();
        let before = imports.len();
        imports.retain(|(from, to)| imported.contains(from) && importers.contains(to));
        if imports.len() == before {
            return importers;
        }
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut circles = BTreeMap::new();
    for entry in fs::read_dir(root().join("crates"))
        .unwrap()
        .map(Result::unwrap)
    {
        let mut modules = BTreeMap::new();
        read(&entry.path().join("src"), &[], &mut modules);
        circles.insert(entry.file_name(), in_circles(&modules));
    }
    circles.retain(|_, modules| !modules.is_empty());
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_is_found_through_a_re_export() {
    let with = |b: &str| {
        let modules = [
            (vec![], "pub use a::{A, Z};"),
            (vec!["a".to_owned()], "use crate::b::B;"),
            (vec!["b".to_owned()], b),
        ];
        in_circles(&modules.map(|(name, code)| (name, code.to_owned())).into())
    };
    assert_eq!(
        with("use crate::{Y, Z};"),
        ["::a", "::b"].map(String::from).into()
    );
    assert!(with("use std::a::Z;").is_empty());
}

#[test]
fn the_walk_through_the_code_names_functions_that_exist() {
    let architecture = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = architecture
        .lines()
        .map(|line| line.split('`').collect::<Vec<_>>());
    let steps: Vec<_> = rows
        .filter(|row| row.len() > 3 && row[0].starts_with('|') && row[1].contains("/src/"))
        .collect();
    assert!((1..=12).contains(&steps.len()), "{} files", steps.len());
    for step in steps {
        let code = fs::read_to_string(root().join("crates").join(step[1])).unwrap();
        let function = step[3].rsplit("::").next().unwrap();
        assert!(code.contains(&format!("fn {function}")), "{step:?}");
    }
}
