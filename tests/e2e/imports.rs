//! No module depends, however indirectly, on a sibling that depends on it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use arpscope_lab::{Json, repository, sh};
use syn::{UseTree, visit::Visit};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![there_is_no_circle, a_circle_is_found_through_a_reexport, the_controllers_files_do_not_import_their_parents]
}

/// A path from the crate's root, such as `["cache", "node"]`.
type Module = Vec<String>;

/// The paths that a file names outside its tests.
#[derive(Default)]
struct Paths {
    all: Vec<Module>,
    /// What the file's `use` items bring in, by name. Other files can import these through it.
    used: BTreeMap<String, Module>,
}

impl Paths {
    fn add_tree(&mut self, mut prefix: Module, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.add_tree(prefix, &path.tree);
            }
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_tree(prefix.clone(), tree)),
            UseTree::Name(syn::UseName { ident }) => self.add_name(prefix, ident, ident),
            UseTree::Rename(syn::UseRename { ident, rename, .. }) => self.add_name(prefix, ident, rename),
            UseTree::Glob(_) => self.all.push(prefix),
        }
    }

    fn add_name(&mut self, mut path: Module, item: &syn::Ident, name: &syn::Ident) {
        path.push(item.to_string());
        self.used.insert(name.to_string(), path.clone());
        self.all.push(path);
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A lone `crate` or `super` is a visibility.
        if path.segments.len() > 1 {
            self.all.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    /// A module with a body is a test.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// A crate's files.
#[derive(Default)]
struct Crate(BTreeMap<Module, Paths>);

impl Crate {
    fn read(source: &Path) -> Self {
        let mut files = Self::default();
        files.read_folder(source, &[]);
        files
    }

    fn read_folder(&mut self, folder: &Path, parent: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let module = match name {
                _ if name.ends_with("tests") => continue,
                "testing" | "simulated" => continue,
                "mod" | "lib" | "main" => parent.to_vec(),
                _ => [parent, &[name.to_owned()]].concat(),
            };
            if path.is_dir() {
                self.read_folder(&path, &module);
            } else if path.extension().is_some_and(|ending| ending == "rs") {
                self.add(module, &fs::read_to_string(path).unwrap());
            }
        }
    }

    fn add(&mut self, module: Module, source: &str) {
        self.0.entry(module).or_default().visit_file(&syn::parse_file(source).unwrap());
    }

    /// The file that defines what a path names, if it is one of the crate's.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Module> {
        let mut file = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&file[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => file.clear(),
                "self" => {}
                "super" => drop(file.pop()),
                _ if self.0.contains_key(&child) => file = child,
                _ if index == 0 => return None,
                _ => {
                    return self.0[&file]
                        .used
                        .get(segment)
                        .map_or(Some(file.clone()), |used| self.resolve(&file, used));
                }
            }
        }
        Some(file)
    }

    /// Pairs of a file and a file that it imports from.
    fn imports(&self) -> impl Iterator<Item = (&Module, Module)> {
        let paths = self.0.iter().flat_map(|(file, paths)| paths.all.iter().map(move |path| (file, path)));
        paths.filter_map(|(file, path)| Some((file, self.resolve(file, path)?)))
    }

    /// The imports that are part of a circle. An import counts between the two siblings that hold its ends.
    fn circles(&self) -> BTreeSet<String> {
        let mut edges: BTreeMap<(Module, Module), String> = BTreeMap::new();
        for (from, to) in self.imports() {
            if let Some(fork) = from.iter().zip(&to).position(|(from, to)| from != to) {
                let example = format!("{} -> {}", from.join("::"), to.join("::"));
                edges.insert((from[..=fork].to_vec(), to[..=fork].to_vec()), example);
            }
        }
        let leads_to = |start: &Module, goal: &Module| {
            let (mut reached, mut next) = (BTreeSet::new(), vec![start]);
            while let Some(module) = next.pop() {
                let targets = edges.keys().filter(|(from, _)| from == module).map(|(_, to)| to);
                next.extend(targets.filter(|&to| reached.insert(to)));
            }
            reached.contains(goal)
        };
        edges.iter().filter(|((from, to), _)| leads_to(to, from)).map(|(_, example)| example.clone()).collect()
    }
}

fn there_is_no_circle() {
    let manifest = repository("Cargo.toml");
    let workspace = sh(&format!("cargo metadata --no-deps --format-version 1 --manifest-path {}", manifest.display()));
    let (mut imports, mut circles) = (0, Vec::new());
    for package in Json::parse(&workspace).list("packages") {
        let source = Path::new(package.text("manifest_path")).with_file_name("src");
        if source.exists() {
            let files = Crate::read(&source);
            imports += files.imports().count();
            circles.extend(files.circles().iter().map(|import| format!("{}: {import}", package.text("name"))));
        }
    }
    assert!(imports > 1000, "only {imports} imports were found");
    assert!(circles.is_empty(), "{circles:#?}");
}

fn a_circle_is_found_through_a_reexport() {
    let mut files = Crate::default();
    let module = |path: &str| path.split_terminator('/').map(String::from).collect();
    files.add(module(""), "pub use self::store::Store;");
    files.add(module("store"), "use crate::web::pages::Page;");
    files.add(module("web"), "");
    files.add(module("web/pages"), "use std::fmt;");
    assert!(files.circles().is_empty());
    files.add(module("web/api"), "fn list(store: Option<crate::Store>) {}");
    assert_eq!(Vec::from_iter(files.circles()), ["store -> web::pages", "web::api -> store"]);
}

fn the_controllers_files_do_not_import_their_parents() {
    let files = Crate::read(&repository("controller/src"));
    let upward: Vec<_> = files.imports().filter(|(from, to)| *from != to && from.starts_with(to)).collect();
    assert!(upward.is_empty(), "{upward:?}");
}
