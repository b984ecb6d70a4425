//! Adding a route also describes it. Both come from the handler's types, so the router and the OpenAPI description
//! can't differ.

use std::sync::Arc;

use arpscope_fleet::Report;
use axum::{
    Extension, Form, Json, Router,
    extract::State,
    routing::{get, post},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{
    access::Viewer,
    scope::Scope,
    store::Page,
    web::{
        Console, Failure, Shared,
        params::Params,
        query::ListQuery,
        reports::{Kind, ReportQuery},
    },
};

pub(in crate::web) const PREFIX: &str = "/api/v1";

/// The context that every handler gets.
pub(super) struct Asked {
    pub(super) console: Arc<Console>,
    pub(super) viewer: Arc<Viewer>,
    /// The Site that is asked about, or else all that the caller may see.
    pub(super) scope: Scope,
    pub(super) list: ListQuery,
}

/// A route's own parameters: a tuple of the types in [`crate::web::query`].
pub(super) trait Queries: Sized {
    fn parse(params: &Params) -> Result<Self, Failure>;

    /// The parameters, as OpenAPI lists them.
    fn describe() -> Vec<Value>;
}

macro_rules! queries {
    ($($query:ident),+) => {
        impl<$($query: DeserializeOwned + JsonSchema),+> Queries for ($($query,)+) {
            fn parse(params: &Params) -> Result<Self, Failure> {
                Ok(($(params.parse::<$query>()?,)+))
            }

            fn describe() -> Vec<Value> {
                [$(parameters::<$query>()),+].concat()
            }
        }
    };
}

queries!(A);
queries!(A, B);
queries!(A, B, C);

fn parameters<Query: JsonSchema>() -> Vec<Value> {
    let schema = schemars::schema_for!(Query).to_value();
    let describe = |(name, property): (&String, &Value)| {
        let mut property = property.clone();
        // A parameter that is absent is left out, and is never null.
        if let Some(kind) = property["type"].get(0) {
            property["type"] = kind.clone();
        }
        if let Some(Value::Array(values)) = property.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        let description = property.as_object_mut().and_then(|property| property.remove("description"));
        let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        json!({"name": name, "in": "query", "description": description, "required": is_required, "schema": property})
    };
    schema["properties"].as_object().into_iter().flatten().map(describe).collect()
}

/// One page of a list.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct List<Item, More = NothingMore> {
    items: Vec<Item>,
    /// The path and query of the next page.
    next: Option<String>,
    #[serde(flatten)]
    more: More,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct NothingMore {}

impl<Item, More> List<Item, More> {
    /// A page, with fields that are about the whole list. Its `next` becomes a path when it is served.
    pub(super) fn with(Page { items, next }: Page<Item>, more: More) -> Self {
        Self { items, next, more }
    }
}

impl<Item> From<Page<Item>> for List<Item> {
    fn from(page: Page<Item>) -> Self {
        Self::with(page, NothingMore {})
    }
}

pub(super) struct Routes {
    router: Router<Arc<Console>>,
    paths: Map<String, Value>,
    schemas: SchemaGenerator,
}

impl Routes {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().for_serialize();
        let schemas = settings.with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: Map::new(), schemas: schemas.into_generator() }
    }

    fn describe(&mut self, name: &str, method: &str, operation: Value) {
        self.paths.entry(format!("/{name}")).or_insert_with(|| json!({}))[method] = operation;
    }

    /// Takes a form at `/NAME`, and answers with an empty object.
    pub(super) fn action<Fields, Answer>(
        mut self,
        name: &str,
        summary: &str,
        handler: fn(Arc<Console>, Arc<Viewer>, Fields) -> Answer,
    ) -> Self
    where
        Fields: DeserializeOwned + JsonSchema + Send + 'static,
        Answer: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let fields = parameters::<Fields>();
        let names: Arc<[String]> = fields.iter().filter_map(|field| field["name"].as_str().map(String::from)).collect();
        let property = |field: &Value| json!({"type": "string", "description": field["description"]});
        let properties: Map<String, Value> = names.iter().cloned().zip(fields.iter().map(property)).collect();
        let form =
            json!({"application/x-www-form-urlencoded": {"schema": {"type": "object", "properties": properties}}});
        let responses =
            json!({"200": {"description": "It is done."}, "default": {"$ref": "#/components/responses/Failure"}});
        let operation = json!({"operationId": format!("post-{name}"), "summary": summary, "requestBody": {"content": form}, "responses": responses});
        self.describe(name, "post", operation);

        let serve = move |State(console): Shared,
                          Extension(viewer): Extension<Arc<Viewer>>,
                          Form(typed): Form<Params>| async move {
            typed.refuse_unknown(&names)?;
            let fields = typed.parse()?;
            handler(console, viewer, fields).await.map(|()| Json(NothingMore {}))
        };
        self.router = self.router.route(&format!("/{name}"), post(serve));
        self
    }

    /// Serves a list at `/NAME`.
    pub(super) fn list<Query, Item, More, Answer>(
        mut self,
        name: &'static str,
        summary: &str,
        handler: fn(Asked, Query) -> Answer,
    ) -> Self
    where
        Query: Queries + Send + 'static,
        Item: Serialize + JsonSchema + 'static,
        More: Serialize + JsonSchema + 'static,
        Answer: Future<Output = Result<List<Item, More>, Failure>> + Send + 'static,
    {
        let parameters = [Query::describe(), parameters::<ListQuery>()].concat();
        let names = parameters.iter().filter_map(|parameter| parameter["name"].as_str().map(String::from));
        let names: Arc<[String]> = names.collect();
        let page: Schema = self.schemas.subschema_for::<List<Item, More>>();
        let responses = json!({
            "200": {"description": "One page.", "content": {"application/json": {"schema": page}}},
            "default": {"$ref": "#/components/responses/Failure"},
        });
        let operation =
            json!({"operationId": name, "summary": summary, "parameters": parameters, "responses": responses});
        self.describe(name, "get", operation);

        let serve = move |State(console): Shared, Extension(viewer): Extension<Arc<Viewer>>, params: Params| async move {
            params.refuse_unknown(&names)?;
            let scope = console.scope(&viewer, &params).await?;
            let asked = Asked { console, viewer, scope, list: params.parse()? };
            let query = Query::parse(&params)?;
            let mut list = handler(asked, query).await?;
            list.next = list.next.map(|after| params.with("after", after).url(&format!("{PREFIX}/{name}")));
            Ok::<_, Failure>(Json(list))
        };
        self.router = self.router.route(&format!("/{name}"), get(serve));
        self
    }

    /// Serves a report, whole, at `/reports/KIND`.
    pub(super) fn report(mut self, kind: Kind) -> Self {
        let mut parameters = parameters::<ReportQuery>();
        parameters.retain(|parameter| kind.parameters().iter().any(|&name| parameter["name"] == name));
        let report = self.schemas.subschema_for::<Report>();
        let responses = json!({
            "200": {"description": "The report.", "content": {"application/json": {"schema": report}}},
            "default": {"$ref": "#/components/responses/Failure"},
        });
        let operation = json!({"operationId": format!("report-{kind}"), "summary": kind.summary(), "parameters": parameters, "responses": responses});
        self.describe(&format!("reports/{kind}"), "get", operation);
        let serve = move |State(console): Shared, Extension(viewer): Extension<Arc<Viewer>>, params: Params| async move {
            console.report(&viewer, kind, &params).await.map(Json)
        };
        self.router = self.router.route(&format!("/reports/{kind}"), get(serve));
        self
    }

    /// The routes, and their description at `/openapi.json`.
    pub(super) fn finish(mut self) -> Router<Arc<Console>> {
        let failure = json!({
            "description": "400 for a bad parameter, 401 for a bad token, 403 for a Site that the caller may not get, \
                404 for a Site, group, cluster, Device or incident that is not known, 409 for what is done already, \
                and 503 while the database or Kubernetes can't be reached.",
            "content": {"application/json": {"schema": {
                "type": "object", "required": ["error"], "properties": {"error": {"type": "string"}},
            }}},
        });
        let description = json!({
            "openapi": "3.1.0",
            "info": {
                "title": "arpscope console",
                "version": "v1",
                "description": "Every answer holds only the Sites that RBAC lets the caller get.",
            },
            "servers": [{"url": PREFIX}],
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "A Kubernetes token."}},
                "responses": {"Failure": failure},
                "schemas": self.schemas.take_definitions(true),
            },
        });
        self.router.route("/openapi.json", get(Json(description)))
    }
}
