//! Routes about nodes, servers and the cluster as a whole.

use reqwest::Method;
use serde::de::IgnoredAny;
use yurta_model::api::{
    AgentSelf, EligibilityRequest, FullAllocation, Members, NodeStub, NodeWriteReply, RaftConfiguration,
    SearchReply, SearchRequest,
};
use yurta_model::{Eligibility, HostStats, Node, NodeId};

use crate::{Call, Client};

impl Client {
    /// Lists nodes.
    pub fn nodes(&self) -> Call<Vec<NodeStub>> {
        self.get(&["nodes"])
    }

    /// Reads a node.
    pub fn node(&self, id: NodeId) -> Call<Node> {
        self.get(&["node", &id.to_string()])
    }

    /// Lists a node's allocations, in every namespace.
    pub fn node_allocations(&self, id: NodeId) -> Call<Vec<FullAllocation>> {
        self.get(&["node", &id.to_string(), "allocations"])
    }

    /// Asks a node what its machine uses.
    pub fn node_stats(&self, id: NodeId) -> Call<HostStats> {
        self.get(&["client", "stats"]).param("node_id", id)
    }

    /// Says whether a node may take new work.
    pub fn set_eligibility(&self, id: NodeId, eligibility: Eligibility) -> Call<NodeWriteReply> {
        let request = EligibilityRequest { node_id: Some(id), eligibility: Some(eligibility) };
        self.put(&["node", &id.to_string(), "eligibility"], &request)
    }

    /// Begins, changes or cancels a node's drain.
    pub fn drain_node(&self, id: NodeId, request: &yurta_model::api::DrainRequest) -> Call<NodeWriteReply> {
        self.put(&["node", &id.to_string(), "drain"], request)
    }

    /// Asks a node for its metadata: by default, the node of the agent that answers.
    pub fn node_meta(&self, id: Option<NodeId>) -> Call<yurta_model::api::NodeMeta> {
        self.get(&["client", "metadata"]).maybe("node_id", id)
    }

    /// Sets and unsets keys of a running node's metadata.
    pub fn apply_node_meta(&self, request: &yurta_model::api::NodeMetaRequest) -> Call<IgnoredAny> {
        // Nomad refuses `PUT` here.
        self.call(Method::POST, &["client", "metadata"]).body(request)
    }

    /// Describes the agent that answers.
    pub fn agent(&self) -> Call<AgentSelf> {
        self.get(&["agent", "self"])
    }

    /// Lists the servers of every region.
    pub fn members(&self) -> Call<Members> {
        self.get(&["agent", "members"])
    }

    /// The RPC address of the region's leader.
    pub fn leader(&self) -> Call<String> {
        self.get(&["status", "leader"])
    }

    /// Lists the servers in the region's consensus group.
    pub fn raft_configuration(&self) -> Call<RaftConfiguration> {
        self.get(&["operator", "raft", "configuration"])
    }

    /// Finds objects by the start of their ID.
    pub fn search(&self, request: &SearchRequest) -> Call<SearchReply> {
        self.put(&["search"], request)
    }

    /// Collects everything that has finished, however recently.
    pub fn collect_garbage(&self) -> Call<IgnoredAny> {
        self.call(Method::PUT, &["system", "gc"])
    }

    /// Has every job's summary agree with its allocations.
    pub fn reconcile_summaries(&self) -> Call<IgnoredAny> {
        self.call(Method::PUT, &["system", "reconcile", "summaries"])
    }
}
