//! No file of the controller depends, however indirectly, on one that depends on it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{UseTree, visit::Visit};

/// A module's path from the crate's root, such as `["cache", "node"]`.
type Module = Vec<String>;

/// The paths that a file names outside its tests.
#[derive(Default)]
struct Paths(Vec<Module>);

impl Paths {
    fn add_tree(&mut self, mut prefix: Module, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.add_tree(prefix, &path.tree);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_tree(prefix.clone(), tree);
                }
            }
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
                prefix.push(ident.to_string());
                self.0.push(prefix);
            }
            UseTree::Glob(_) => self.0.push(prefix),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A lone `crate` or `super` is a visibility.
        if path.segments.len() > 1 {
            self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
    }

    /// A module with a body is a test. One without is a file, which its parent depends on.
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.content.is_none() {
            self.0.push(vec!["self".to_owned(), item.ident.to_string()]);
        }
    }
}

fn read_modules(folder: &Path, module: &Module, found: &mut BTreeMap<Module, Paths>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        if name.contains("test") || name == "main" {
            continue;
        }
        let mut own = module.clone();
        if name != "mod" && name != "lib" {
            own.push(name);
        }
        if path.is_dir() {
            read_modules(&path, &own, found);
        } else {
            found.entry(own).or_default().visit_file(&syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap());
        }
    }
}

/// The file that a path leads into, if it is one of the crate's.
fn resolve(from: &Module, path: &Module, files: &BTreeMap<Module, Paths>) -> Option<Module> {
    let mut module = match path.first()?.as_str() {
        "crate" => Vec::new(),
        "self" | "super" => from.clone(),
        _ => return None,
    };
    for segment in path {
        match segment.as_str() {
            "crate" | "self" => {}
            "super" => drop(module.pop()),
            _ => module.push(segment.clone()),
        }
    }
    (0..=module.len()).rev().map(|length| module[..length].to_vec()).find(|prefix| files.contains_key(prefix))
}

#[test]
fn there_is_no_circle() {
    let mut files = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Vec::new(), &mut files);
    let imports = |(file, paths): (&Module, &Paths)| {
        let targets = paths.0.iter().filter_map(|path| resolve(file, path, &files));
        (file.clone(), targets.filter(|target| target != file).collect())
    };
    let mut left: BTreeMap<Module, BTreeSet<Module>> = files.iter().map(imports).collect();
    assert!(left.values().map(BTreeSet::len).sum::<usize>() > 100, "the imports were not found");

    // Files that depend on none of those left are taken away. Whatever stays is in a circle, or depends on one.
    for _ in 0..files.len() {
        let names: BTreeSet<Module> = left.keys().cloned().collect();
        left.retain(|_, imports| !imports.is_disjoint(&names));
    }
    assert!(left.is_empty(), "{:?}", left.keys().map(|module| module.join("::")).collect::<Vec<_>>());
}
