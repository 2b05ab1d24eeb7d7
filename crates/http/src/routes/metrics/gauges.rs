//! A set of gauges, and the forms that it is given in.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use yurta_config::{AgentConfig, Telemetry};

pub(super) type Labels<'a> = [(&'static str, &'a str)];

/// The samples of each gauge, by its dotted name.
pub(super) struct Gauges {
    samples: BTreeMap<String, Vec<Sample>>,
    host: Option<String>,
    settings: Telemetry,
}

struct Sample {
    /// In Nomad's order, which is part of a name in StatsD.
    labels: Vec<(&'static str, String)>,
    value: f64,
}

impl Sample {
    fn by_name(&self) -> BTreeMap<&str, &str> {
        self.labels.iter().map(|(label, text)| (*label, text.as_str())).collect()
    }
}

impl Gauges {
    pub(super) fn new(config: &AgentConfig) -> Self {
        Self { samples: BTreeMap::new(), host: config.metrics_host(), settings: config.telemetry.clone() }
    }

    /// Records `nomad.GROUP.NAME` for each of `values`, unless the configuration filters it out.
    pub(super) fn set(&mut self, group: &str, labels: &Labels<'_>, values: &[(&str, f64)]) {
        let host = self.host.as_deref().map(|host| ("host", host));
        for &(name, value) in values {
            let name = format!("nomad.{group}.{name}");
            if value.is_finite() && self.settings.publishes(&name) {
                let labels = labels.iter().chain(&host).map(|(name, text)| (*name, (*text).to_owned()));
                self.samples.entry(name).or_default().push(Sample { labels: labels.collect(), value });
            }
        }
    }

    /// Nomad's JSON. Its clients read the other lists too, so they are there, and empty.
    pub(super) fn summary(&self, now: jiff::Timestamp) -> Value {
        let gauges =
            self.all().map(|(name, it)| json!({"Name": name, "Value": it.value, "Labels": it.by_name()}));
        json!({
            "Timestamp": now.strftime("%Y-%m-%d %H:%M:%S +0000 UTC").to_string(),
            "Gauges": gauges.collect::<Vec<_>>(),
            "PrecisionGauges": [],
            "Points": [],
            "Counters": [],
            "Samples": [],
        })
    }

    /// The text that Prometheus scrapes.
    pub(super) fn exposition(&self) -> String {
        let mut text = String::new();
        for (name, samples) in &self.samples {
            let name = name.replace('.', "_");
            text += &format!("# HELP {name} {name}\n# TYPE {name} gauge\n");
            for sample in samples {
                let (labels, value) = (sample.by_name(), sample.value);
                let pairs = labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escape(text)));
                text += &match pairs.collect::<Vec<_>>().join(",").as_str() {
                    "" => format!("{name} {value}\n"),
                    pairs => format!("{name}{{{pairs}}} {value}\n"),
                };
            }
        }
        text
    }

    /// A line of StatsD for each sample. It has no labels, so their values follow the name.
    pub(super) fn statsd(&self) -> impl Iterator<Item = String> {
        self.all().map(|(name, Sample { labels, value })| {
            let path: String = labels.iter().map(|(_, text)| format!(".{}", plain(text, ":|"))).collect();
            format!("{name}{path}:{value}|g\n")
        })
    }

    /// A line of DogStatsD for each sample, with its labels as tags.
    pub(super) fn datadog(&self) -> impl Iterator<Item = String> {
        self.all().map(|(name, Sample { labels, value })| {
            let own = labels.iter().map(|(label, text)| format!("{label}:{text}"));
            let tags = self.settings.datadog_tags.iter().cloned().chain(own);
            match tags.map(|tag| plain(&tag, ",|")).collect::<Vec<_>>().join(",").as_str() {
                "" => format!("{name}:{value}|g\n"),
                tags => format!("{name}:{value}|g|#{tags}\n"),
            }
        })
    }

    fn all(&self) -> impl Iterator<Item = (&String, &Sample)> {
        self.samples.iter().flat_map(|(name, samples)| samples.iter().map(move |sample| (name, sample)))
    }
}

/// `text` with `_` for each blank and each of a protocol's `separators`, which cannot be escaped.
fn plain(text: &str, separators: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || separators.contains(c), "_")
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

/// How many of `items` are `wanted`.
pub(super) fn count<T>(items: impl IntoIterator<Item = T>, wanted: impl FnMut(&T) -> bool) -> f64 {
    items.into_iter().filter(wanted).count() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exposition_groups_samples_and_escapes_labels() {
        let mut config = AgentConfig::dev();
        config.telemetry.disable_hostname = true;
        let mut gauges = Gauges::new(&config);
        gauges.set("a", &[("job", "x\"\\\n")], &[("b", 1.5), ("unmeasured", f64::NAN)]);
        gauges.set("a", &[], &[("b", 2.0)]);
        let expected = "# HELP nomad_a_b nomad_a_b\n# TYPE nomad_a_b gauge\n\
                        nomad_a_b{job=\"x\\\"\\\\\\n\"} 1.5\nnomad_a_b 2\n";
        assert_eq!(gauges.exposition(), expected);
    }

    #[test]
    fn no_label_can_end_a_line_of_statsd_or_start_a_field() {
        let mut config = AgentConfig::dev();
        config.telemetry.disable_hostname = true;
        config.telemetry.datadog_tags = vec!["env:prod".into()];
        let mut gauges = Gauges::new(&config);
        gauges.set("a", &[("job", "x:|,\n"), ("group", "g")], &[("b", 1.5)]);
        assert_eq!(gauges.statsd().collect::<String>(), "nomad.a.b.x__,_.g:1.5|g\n");
        assert_eq!(gauges.datadog().collect::<String>(), "nomad.a.b:1.5|g|#env:prod,job:x:___,group:g\n");
    }
}
