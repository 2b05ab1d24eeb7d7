//! Tells a running task that its templates have changed.

use std::collections::BTreeSet;

use tokio::sync::mpsc;
use yurta_driver::{ExecRequest, RunningTask};
use yurta_job::{ChangeMode, ChangeScript, Template};
use yurta_model::ExecOutput;

use super::Demand;
use crate::task::Handle;
use crate::task::events::{Event, told};

#[derive(Debug, PartialEq)]
enum Action<'a> {
    Restart,
    Notify { signals: BTreeSet<&'a str>, scripts: Vec<&'a ChangeScript> },
}

/// A restart covers everything else. Otherwise each signal and each script has one turn.
fn action<'a>(changed: &[&'a Template]) -> Action<'a> {
    let (mut signals, mut scripts) = (BTreeSet::new(), Vec::new());
    for template in changed {
        match (template.change_mode, &template.change_script) {
            (ChangeMode::Restart, _) => return Action::Restart,
            (ChangeMode::Signal, _) => drop(signals.insert(template.change_signal.as_str())),
            (ChangeMode::Script, Some(script)) if !scripts.contains(&script) => scripts.push(script),
            (ChangeMode::Script | ChangeMode::Noop, _) => {}
        }
    }
    Action::Notify { signals, scripts }
}

pub(super) async fn apply(task: &Handle, changed: &[&Template], run: &dyn RunningTask) -> Result<(), Demand> {
    let Action::Notify { signals, scripts } = action(changed) else {
        return Err(Demand::restart("Template with change_mode restart re-rendered"));
    };
    for signal in signals {
        task.signal(signal, "Template re-rendered").await;
    }
    for script in scripts {
        let name = format!("script {} with arguments [{}]", script.command, script.args.join(" "));
        let failure = match execute(run, script).await {
            Ok(0) => {
                task.log(Event::HookMessage(format!("Template successfully ran {name}. Exit code: 0")));
                continue;
            }
            Ok(code) => format!("Template ran {name} on change but it exited with code: {code}"),
            Err(reason) => format!("Template failed to run {name} on change: {reason}"),
        };
        task.log(told("Task hook failed", "message", &failure));
        if script.fail_on_error {
            let reason = "Template script failed, task is being killed".to_owned();
            return Err(Demand::Fail(Event::Fatal(reason).into()));
        }
    }
    Ok(())
}

/// The script's exit code. Its output is dropped, as it may hold secrets.
async fn execute(run: &dyn RunningTask, script: &ChangeScript) -> Result<i32, String> {
    let command = [&script.command].into_iter().chain(&script.args).cloned().collect();
    let ((_, input), (sender, mut output)) = (mpsc::channel(1), mpsc::channel(16));
    let code = async move {
        let exit = async {
            while let Some(output) = output.recv().await {
                if let ExecOutput::Exited(code) = output {
                    return Ok(code);
                }
            }
            Err("its exit code is unknown".to_owned())
        };
        // Dropping the output has the driver end the script.
        let late = |_| format!("it did not end within its timeout of {}", script.timeout);
        tokio::time::timeout(script.timeout.to_std(), exit).await.map_err(late)
    };
    let (ran, code) = tokio::join!(run.exec(ExecRequest { command, tty: false }, input, sender), code);
    code?.map_err(|unknown| ran.err().map_or(unknown, |error| error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_that_change_together_act_once() {
        let script = ChangeScript { command: "reload".to_owned(), ..ChangeScript::default() };
        let template = |change_mode, signal: &str| Template {
            change_mode,
            change_signal: signal.to_owned(),
            change_script: Some(script.clone()),
            ..Template::default()
        };
        let (hup, usr1) = (template(ChangeMode::Signal, "SIGHUP"), template(ChangeMode::Signal, "SIGUSR1"));
        let (scripted, restart) = (template(ChangeMode::Script, ""), template(ChangeMode::Restart, ""));
        let notify = Action::Notify { signals: ["SIGHUP", "SIGUSR1"].into(), scripts: vec![&script] };
        assert_eq!(action(&[&hup, &scripted, &usr1, &hup, &scripted]), notify);
        assert_eq!(action(&[&hup, &restart, &scripted, &restart]), Action::Restart);
    }
}
