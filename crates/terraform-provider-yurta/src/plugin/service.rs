//! Routes each call of the protocol to a resource or a data source.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use prost::Message;
use tokio_util::sync::CancellationToken;

use super::grpc::Status;
use super::messages::*;
use super::wire::{self, decode, decode_private, encode, encode_private};
use crate::catalog::Catalog;
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::{Change, Context, DataSource, Failure, Settings, State};
use crate::settings;
use crate::value::Value;

/// One run of the provider.
pub(super) struct Service {
    catalog: Catalog,
    settings: OnceLock<Arc<Settings>>,
    stop: CancellationToken,
    shutdown: CancellationToken,
}

/// A reply, whose diagnostics are added last.
trait Reply: Message + Default {
    fn diagnostics(&mut self) -> &mut Vec<super::messages::Diagnostic>;
}

macro_rules! replies {
    ($($reply:ty),*) => {$(
        impl Reply for $reply {
            fn diagnostics(&mut self) -> &mut Vec<super::messages::Diagnostic> {
                &mut self.diagnostics
            }
        }
    )*};
}

replies!(Verdict, ValueReply, OpenReply, ReadReply, PlanReply, ApplyReply, ImportReply);

impl Service {
    pub(super) fn new() -> Self {
        let (stop, shutdown) = Default::default();
        Self { catalog: Catalog::new(), settings: OnceLock::new(), stop, shutdown }
    }

    /// Interrupts the calls under way.
    pub(super) fn stop(&self) {
        self.stop.cancel();
    }

    pub(super) fn begin_shutdown(&self) {
        self.shutdown.cancel();
    }

    pub(super) async fn shut_down(&self) {
        self.shutdown.cancelled().await;
    }

    /// Answers one call.
    pub(super) async fn call(&self, method: &str, body: &[u8]) -> std::result::Result<Vec<u8>, Status> {
        let context = Context::new(self.settings.get().cloned(), self.stop.clone());
        let cx = &context;
        Ok(match method {
            "GetProviderSchema" => self.schemas().encode_to_vec(),
            "ConfigureProvider" => finish(self.configure(cx, parse(body)?).await, context),
            "ValidateResourceConfig" => finish(self.validate(cx, parse(body)?), context),
            "UpgradeResourceState" => finish(self.upgrade(parse(body)?), context),
            "ReadResource" => finish(self.read(cx, parse(body)?).await, context),
            "PlanResourceChange" => finish(self.plan(cx, parse(body)?).await, context),
            "ApplyResourceChange" => finish(self.apply(cx, parse(body)?).await, context),
            "ImportResourceState" => finish(self.import(cx, parse(body)?).await, context),
            "ReadDataSource" => {
                let found = look_up(&self.catalog.data_sources, cx, parse(body)?).await;
                finish(found.map(|value| ValueReply { value, ..Default::default() }), context)
            }
            "OpenEphemeralResource" => {
                let found = look_up(&self.catalog.ephemeral_resources, cx, parse(body)?).await;
                finish(found.map(|result| OpenReply { result, ..Default::default() }), context)
            }
            "StopProvider" => {
                self.stop();
                Vec::new()
            }
            // The schema says all that can be checked early, and an ephemeral value holds nothing open.
            "ValidateProviderConfig"
            | "ValidateDataResourceConfig"
            | "ValidateEphemeralResourceConfig"
            | "CloseEphemeralResource"
            | "GetFunctions"
            | "GetResourceIdentitySchemas" => Vec::new(),
            _ => return Err(Status::Unimplemented),
        })
    }

    fn schemas(&self) -> Schemas {
        let of_sources = |sources: &BTreeMap<&str, Box<dyn DataSource>>| {
            sources
                .iter()
                .map(|(name, source)| ((*name).to_owned(), wire::schema(&source.schema())))
                .collect()
        };
        let resources = self.catalog.resources.iter();
        Schemas {
            provider: Some(wire::schema(&settings::schema())),
            resources: resources
                .map(|(name, kind)| ((*name).to_owned(), wire::schema(&kind.schema())))
                .collect(),
            data_sources: of_sources(&self.catalog.data_sources),
            ephemeral_resources: of_sources(&self.catalog.ephemeral_resources),
        }
    }

    async fn configure(&self, context: &Context, request: ConfigRequest) -> Result<Verdict> {
        let config = decode(request.config)?;
        // A default in place of an unknown address or token would plan against the wrong cluster.
        if config.is_known() {
            let settings = context.unless_stopped(settings::resolve(&config)).await??;
            self.settings.get_or_init(|| Arc::new(settings));
        }
        Ok(Verdict::default())
    }

    fn validate(&self, context: &Context, request: ConfigRequest) -> Result<Verdict> {
        named(&self.catalog.resources, &request.type_name)?.validate(context, &decode(request.config)?)?;
        Ok(Verdict::default())
    }

    fn upgrade(&self, request: UpgradeRequest) -> Result<ValueReply> {
        let resource = named(&self.catalog.resources, &request.type_name)?;
        let stored: serde_json::Value = serde_json::from_slice(&request.raw_state.unwrap_or_default().json)
            .map_err(|error| {
            let way_out = "Refresh it once with the provider that wrote it, under Terraform 0.12 or later.";
            Diagnostic::new("Cannot read the stored state", format!("{error}. {way_out}"))
        })?;
        let schema = resource.schema();
        let value = resource.upgrade(schema.with_defaults(&schema.conform(&stored.into())));
        Ok(ValueReply { value: encode(&schema, &value), ..Default::default() })
    }

    async fn read(&self, context: &Context, request: ReadRequest) -> Result<ReadReply> {
        let resource = named(&self.catalog.resources, &request.type_name)?;
        let state =
            State { value: decode(request.current_state)?, private: decode_private(&request.private) };
        let state = context.unless_stopped(resource.read(context, state)).await??;
        let (new_state, private) = (encode(&resource.schema(), &state.value), encode_private(&state.private));
        Ok(ReadReply { new_state, private, ..Default::default() })
    }

    async fn plan(&self, context: &Context, request: ChangeRequest) -> Result<PlanReply> {
        let resource = named(&self.catalog.resources, &request.type_name)?;
        let (schema, mut change) = (resource.schema(), change(&request)?);
        if change.planned.is_null() {
            let planned_state = encode(&schema, &Value::Null);
            return Ok(PlanReply { planned_state, private: request.private, ..Default::default() });
        }
        change.planned = schema.propose(&change.config, &change.prior);
        let plan = context.unless_stopped(resource.plan(context, change)).await??;
        Ok(PlanReply {
            planned_state: encode(&schema, &plan.state.value),
            requires_replace: plan.replace.into_iter().map(wire::path).collect(),
            private: encode_private(&plan.state.private),
            diagnostics: Vec::new(),
        })
    }

    async fn apply(&self, context: &Context, request: ChangeRequest) -> Result<ApplyReply> {
        let resource = named(&self.catalog.resources, &request.type_name)?;
        let change = change(&request)?;
        let before = State { value: change.prior.clone(), private: change.private.clone() };
        let (state, error) = match resource.apply(context, change).await {
            Ok(state) => (state, None),
            Err(Failure { error, state }) => (state.map_or(before, |state| *state), Some(error)),
        };
        Ok(ApplyReply {
            // A state cannot hold unknowns, and JSON has none.
            new_state: encode(&resource.schema(), &state.value.to_json().into()),
            private: encode_private(&state.private),
            diagnostics: wire::diagnostics(error, Vec::new()),
        })
    }

    async fn import(&self, context: &Context, request: ImportRequest) -> Result<ImportReply> {
        let resource = named(&self.catalog.resources, &request.type_name)?;
        let State { value, private } =
            context.unless_stopped(resource.import(context, &request.id)).await??;
        let schema = resource.schema();
        let state = encode(&schema, &schema.with_defaults(&value));
        let imported = Imported { type_name: request.type_name, state, private: encode_private(&private) };
        Ok(ImportReply { imported: vec![imported], ..Default::default() })
    }
}

async fn look_up(
    sources: &BTreeMap<&str, Box<dyn DataSource>>,
    context: &Context,
    request: ConfigRequest,
) -> Result<Option<DynamicValue>> {
    let source = named(sources, &request.type_name)?;
    let schema = source.schema();
    let config = schema.with_defaults(&decode(request.config)?);
    Ok(encode(&schema, &context.unless_stopped(source.read(context, config)).await??))
}

fn named<'a, T: ?Sized>(kinds: &'a BTreeMap<&str, Box<T>>, name: &str) -> Result<&'a T> {
    let missing = || Diagnostic::new("Unsupported type", format!("This provider has no {name}."));
    kinds.get(name).map(Box::as_ref).ok_or_else(missing)
}

fn change(request: &ChangeRequest) -> Result<Change> {
    Ok(Change {
        prior: decode(request.prior_state.clone())?,
        config: decode(request.config.clone())?,
        planned: decode(request.planned_state.clone())?,
        private: decode_private(&request.private),
    })
}

fn parse<T: Message + Default>(body: &[u8]) -> std::result::Result<T, Status> {
    T::decode(body).map_err(|_| Status::InvalidArgument)
}

fn finish<T: Reply>(outcome: Result<T>, context: Context) -> Vec<u8> {
    let (mut reply, error) = match outcome {
        Ok(reply) => (reply, None),
        Err(error) => (T::default(), Some(error)),
    };
    reply.diagnostics().extend(wire::diagnostics(error, context.into_warnings()));
    reply.encode_to_vec()
}
