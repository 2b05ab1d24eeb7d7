//! The cluster's nouns, and the API's requests and replies.
