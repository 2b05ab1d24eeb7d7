//! Decides the next change to the servers in Raft. Nothing here does I/O or reads a clock.

use std::time::Duration;

use yurta_model::api::AutopilotSettings;

use crate::consensus::{Peer, ServerId};
use crate::members::Status;

/// A server that restarts is back well within this, and keeps its vote.
const DEAD_AFTER: Duration = Duration::from_secs(30);

/// A server in Raft.
pub(crate) struct Seat {
    pub id: ServerId,
    pub peer: Peer,
    pub voter: bool,
    /// Whether the leader hears from it, however far behind it is.
    pub answers: bool,
    /// How long it has been healthy, if it is.
    pub healthy_for: Option<Duration>,
}

/// A server of this cluster, or of none, on the list of members.
pub(crate) struct Candidate {
    pub id: ServerId,
    pub peer: Peer,
    pub status: Status,
    pub non_voter: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// As a learner, which gets the log and has no vote.
    Add(ServerId, Peer),
    /// Its name or address has changed.
    Update(ServerId, Peer),
    Promote(ServerId),
    Remove(ServerId),
}

/// Whether a majority of the voters would still answer without `id`.
pub(crate) fn can_spare(seats: &[Seat], id: ServerId) -> bool {
    let others = || seats.iter().filter(|seat| seat.voter && seat.id != id);
    2 * others().filter(|seat| seat.answers).count() > others().count()
}

/// One change at a time, each of which leaves a majority that answers.
pub(crate) fn next_step(
    leader: ServerId,
    seats: &[Seat],
    members: &[Candidate],
    settings: &AutopilotSettings,
) -> Option<Step> {
    let seat_of = |member: &Candidate| seats.iter().find(|seat| seat.id == member.id);
    let seated = || members.iter().filter_map(|member| Some((member, seat_of(member)?)));
    let voters = seats.iter().filter(|seat| seat.voter).count();
    let is_gone = |member: &Candidate, seat: &Seat| match member.status {
        Status::Alive => false,
        Status::Left => true,
        Status::Failed(silence) => {
            let is_dead = !seat.answers && silence.to_std() >= DEAD_AFTER;
            settings.cleanup_dead_servers && is_dead && (!seat.voter || voters > settings.min_quorum)
        }
    };
    let is_ready = |member: &Candidate, seat: &Seat| {
        let is_stable = seat.healthy_for >= Some(settings.server_stabilization_time.to_std());
        !seat.voter && !member.non_voter && member.status == Status::Alive && is_stable
    };
    let remove = seated()
        .find(|(member, seat)| seat.id != leader && is_gone(member, seat) && can_spare(seats, seat.id))
        .map(|(member, _)| Step::Remove(member.id));
    let update = seated()
        .find(|(member, seat)| member.status == Status::Alive && member.peer != seat.peer)
        .map(|(member, _)| Step::Update(member.id, member.peer.clone()));
    let add = members
        .iter()
        .find(|member| member.status == Status::Alive && seat_of(member).is_none())
        .map(|member| Step::Add(member.id, member.peer.clone()));
    let promote =
        seated().find(|(member, seat)| is_ready(member, seat)).map(|(member, _)| Step::Promote(member.id));
    remove.or(update).or(add).or(promote)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEAD: Status = Status::Failed(yurta_job::Duration::from_secs(30));

    fn settings() -> AutopilotSettings {
        let server_stabilization_time = Duration::from_secs(10).into();
        AutopilotSettings { cleanup_dead_servers: true, server_stabilization_time, ..Default::default() }
    }

    /// Voters with IDs from 0, which leads.
    fn cluster(statuses: &[Status]) -> (Vec<Seat>, Vec<Candidate>) {
        let servers = (0..).zip(statuses).map(|(id, &status)| {
            let answers = status == Status::Alive;
            let healthy_for = answers.then_some(Duration::ZERO);
            let seat = Seat { id, peer: Peer::default(), voter: true, answers, healthy_for };
            (seat, Candidate { id, peer: Peer::default(), status, non_voter: false })
        });
        servers.unzip()
    }

    #[test]
    fn a_new_server_learns_first_and_votes_once_it_has_been_healthy_for_long_enough() {
        let (mut seats, mut members) = cluster(&[Status::Alive; 2]);
        assert_eq!(next_step(0, &seats[..1], &members, &settings()), Some(Step::Add(1, Peer::default())));
        seats[1].voter = false;
        for (seconds, expected) in [(None, None), (Some(9), None), (Some(10), Some(Step::Promote(1)))] {
            seats[1].healthy_for = seconds.map(Duration::from_secs);
            assert_eq!(next_step(0, &seats, &members, &settings()), expected);
        }
        members[1].non_voter = true;
        assert_eq!(next_step(0, &seats, &members, &settings()), None);
    }

    #[test]
    fn a_dead_server_is_removed_only_as_the_settings_allow() {
        let step = |last, settings: AutopilotSettings| {
            let (seats, members) = cluster(&[Status::Alive, Status::Alive, last]);
            next_step(0, &seats, &members, &settings)
        };
        let careful = || AutopilotSettings { min_quorum: 3, ..settings() };
        assert_eq!(step(DEAD, settings()), Some(Step::Remove(2)));
        assert_eq!(step(Status::Failed(yurta_job::Duration::from_secs(29)), settings()), None);
        assert_eq!(step(DEAD, AutopilotSettings { cleanup_dead_servers: false, ..settings() }), None);
        assert_eq!([step(DEAD, careful()), step(Status::Left, careful())], [None, Some(Step::Remove(2))]);
    }

    #[test]
    fn no_removal_costs_the_majority() {
        let (mut seats, members) = cluster(&[Status::Alive, Status::Left, Status::Alive]);
        (seats[1].answers, seats[2].answers) = (true, false);
        assert_eq!(next_step(0, &seats, &members, &settings()), None);
    }

    #[test]
    fn a_server_that_has_moved_keeps_its_seat() {
        let (seats, mut members) = cluster(&[Status::Alive; 3]);
        members[2].peer.address = "elsewhere:4647".into();
        assert_eq!(
            next_step(0, &seats, &members, &settings()),
            Some(Step::Update(2, members[2].peer.clone()))
        );
    }
}
