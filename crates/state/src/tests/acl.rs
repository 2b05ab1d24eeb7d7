use yurta_job::Duration;

use super::*;

fn token(name: &str, kind: TokenKind) -> AclToken {
    AclToken {
        accessor_id: name.into(),
        secret_id: Secret(format!("{name}-secret")),
        kind,
        ..AclToken::default()
    }
}

fn role(id: &str, name: &str) -> Op {
    let policies = vec![PolicyLink { name: "read".into() }];
    Op::Acl(
        AclOp::PutRole(AclRole { id: id.into(), name: name.into(), policies, ..AclRole::default() }).into(),
    )
}

fn acl(op: AclOp) -> Op {
    Op::Acl(op.into())
}

#[test]
fn a_second_bootstrap_needs_the_index_of_the_first() {
    let mut cluster = Cluster::new();
    let bootstrap =
        |name, reset_index| acl(AclOp::Bootstrap { token: token(name, TokenKind::Management), reset_index });
    let first = cluster.write(bootstrap("first", None)).index;
    assert!(cluster.refusal(bootstrap("second", None)).ends_with(&format!("(reset index: {first})")));
    assert!(cluster.refusal(bootstrap("second", Some(first + 1))).starts_with("Invalid"));
    cluster.write(bootstrap("second", Some(first)));
    assert!(cluster.refusal(bootstrap("third", Some(first))).starts_with("Invalid"));
}

#[test]
fn a_token_follows_its_role_by_id_and_keeps_its_secret_and_its_end() {
    let mut cluster = Cluster::new();
    assert!(cluster.refusal(role("r1", "ops")).contains("cannot find policy"));
    cluster.write(acl(AclOp::PutPolicy(AclPolicy { name: "read".into(), ..AclPolicy::default() })));
    cluster.write(role("r1", "ops"));
    assert!(cluster.refusal(role("r2", "ops")).contains("already exists"));

    let (hour, bare) = (Duration::from_secs(3600), token("t", TokenKind::Client));
    assert!(cluster.refusal(acl(AclOp::CreateToken(bare.clone()))).contains("at least one"));
    let roles = vec![RoleLink { name: "ops".into(), ..RoleLink::default() }];
    let given = AclToken { roles, expiration_ttl: Some(hour), ..bare };
    cluster.write(acl(AclOp::CreateToken(given.clone())));
    assert!(
        cluster
            .refusal(acl(AclOp::UpdateToken(AclToken { global: true, ..given.clone() })))
            .contains("global")
    );
    cluster.write(acl(AclOp::UpdateToken(AclToken { secret_id: Secret("chosen".into()), ..given.clone() })));
    cluster.write(role("r1", "renamed"));

    let reloaded: State = rmp_serde::from_slice(&rmp_serde::to_vec_named(&cluster.state).unwrap()).unwrap();
    let stored = reloaded.token_with_secret(&given.secret_id).unwrap();
    assert_eq!(stored.expiration_time, Some(cluster.now + hour));
    assert_eq!(reloaded.acl().policy_names(stored).collect::<Vec<_>>(), ["read"]);
    cluster.write(acl(AclOp::DeleteTokens(vec!["t".into()])));
    assert!(cluster.state.token_with_secret(&given.secret_id).is_none());
}

#[test]
fn binding_rules_go_with_their_auth_method() {
    let mut cluster = Cluster::new();
    let method = |name: &str| {
        acl(AclOp::PutAuthMethod(
            AuthMethod { name: name.into(), default: true, ..AuthMethod::default() }.into(),
        ))
    };
    let rule = || {
        acl(AclOp::PutBindingRule(BindingRule {
            id: "b".into(),
            auth_method: "sso".into(),
            ..BindingRule::default()
        }))
    };
    assert!(cluster.refusal(rule()).contains("cannot find auth method"));
    cluster.write(method("sso"));
    assert!(cluster.refusal(method("ci")).contains("already the default"));
    cluster.write(rule());
    cluster.write(acl(AclOp::DeleteAuthMethod("sso".into())));
    assert!(cluster.state.acl().binding_rules.is_empty());
}
