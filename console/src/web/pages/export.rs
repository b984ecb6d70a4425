//! The Site page's rows as a file, with the columns of `kubectl arpscope export`.

use arpscope_fleet::{Export, ExportError, Group};
use arpscope_notation::name::slug;
use axum::{
    Extension,
    extract::{Path, State},
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::IntoResponse,
};

use super::{Answer, Reader, site_rows};
use crate::{
    access::Viewer,
    web::{
        Console, Failure, Shared,
        params::{Params, require_site_access},
    },
};

#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Format {
    Csv,
    Xlsx,
}

impl Format {
    fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }

    /// Answers with a file to save.
    pub(super) fn attach(self, stem: &str, file: Result<Vec<u8>, ExportError>) -> Answer {
        let file = file.map_err(|error| Failure::unavailable(error.to_string()))?;
        let disposition = format!(r#"attachment; filename="{stem}.{self}""#);
        Ok(([(CONTENT_TYPE, self.media_type().to_owned()), (CONTENT_DISPOSITION, disposition)], file).into_response())
    }
}

/// The file's name, such as `store-12-missing-type-camera`. The filters are in the name, so that a filtered file does
/// not pass for a whole one.
fn file_stem(site: &str, params: &Params) -> String {
    let group = params.text("show").parse().ok().map(Group::name);
    let search = params.get("q").map(|typed| format!("search {typed:.40}"));
    let kind = params.get("type").map(|kind| format!("type {kind:.40}"));
    let filters = [group, params.get("role"), kind.as_deref(), search.as_deref()].into_iter().flatten();
    filters.fold(site.to_owned(), |stem, filter| format!("{stem}-{}", slug(filter)))
}

fn download(console: &Console, viewer: &Viewer, site: &str, params: &Params, format: Format) -> Answer {
    require_site_access(viewer, site)?;
    let view = site_rows::view(console, site)?;
    let mut machines = site_rows::all(&view);
    site_rows::narrow(&mut machines, site, params)?;
    site_rows::arrange(&mut machines, params);
    let mut export = Export::default();
    for machine in &machines {
        let device = machine.view.profile.device.as_ref().and_then(|declared| view.device(&declared.key()));
        export.push(site, &machine.view, device);
    }
    let file = match format {
        Format::Csv => export.csv(),
        Format::Xlsx => export.xlsx(),
    };
    format.attach(&file_stem(site, params), file)
}

pub(super) async fn csv(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(site): Path<String>,
    params: Params,
) -> Answer {
    download(&console, &viewer, &site, &params, Format::Csv)
}

pub(super) async fn xlsx(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(site): Path<String>,
    params: Params,
) -> Answer {
    download(&console, &viewer, &site, &params, Format::Xlsx)
}
