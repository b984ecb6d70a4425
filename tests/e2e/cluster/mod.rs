pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    vec![]
}
pub(crate) mod controller {
    pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
        vec![]
    }
}
