//! Functions on IP networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::{Arguments, Function, MANY, Outcome};

pub(super) const FUNCTIONS: &[Function] = &[
    ("cidrhost", 2..=2, cidrhost),
    ("cidrnetmask", 1..=1, |a| Ok(network(&a)?.netmask().to_string().into())),
    ("cidrsubnet", 3..=3, cidrsubnet),
    ("cidrsubnets", 1..=MANY, cidrsubnets),
];

fn network(arguments: &Arguments<'_>) -> Outcome<IpNet> {
    arguments.text(0)?.parse().map_err(|_| arguments.wrong(0, "a network such as \"10.0.0.0/8\""))
}

/// The offset of the last address of a network with `bits` bits for its hosts.
fn last_offset(bits: u8) -> u128 {
    u128::MAX.unbounded_shr(128 - u32::from(bits))
}

fn host_bits(network: IpNet) -> u8 {
    network.max_prefix_len() - network.prefix_len()
}

/// The address `offset` after the first of `network`, if it is inside.
fn address(network: IpNet, offset: u128) -> Option<IpAddr> {
    (offset <= last_offset(host_bits(network))).then(|| match network.network() {
        IpAddr::V4(first) => Ipv4Addr::from(first.to_bits() | offset as u32).into(),
        IpAddr::V6(first) => Ipv6Addr::from(first.to_bits() | offset).into(),
    })
}

/// A negative number counts back from the end.
fn cidrhost(arguments: Arguments<'_>) -> Outcome {
    let (network, number) = (network(&arguments)?, arguments.integer::<i128>(1)?);
    let offset = u128::try_from(number)
        .ok()
        .or_else(|| last_offset(host_bits(network)).checked_add_signed(number + 1));
    let host = offset.and_then(|offset| address(network, offset));
    Ok(host.ok_or_else(|| arguments.wrong(1, "the number of a host in the network"))?.to_string().into())
}

/// The host bits that are left once the argument at `index` has lengthened the prefix.
fn bits_left(arguments: &Arguments<'_>, network: IpNet, index: usize) -> Outcome<u8> {
    let most = host_bits(network);
    most.checked_sub(arguments.integer(index)?)
        .ok_or_else(|| arguments.wrong(index, &format!("at most {most} bits")))
}

fn subnet(network: IpNet, offset: u128, bits: u8) -> Option<String> {
    Some(format!("{}/{}", address(network, offset)?, network.max_prefix_len() - bits))
}

fn cidrsubnet(arguments: Arguments<'_>) -> Outcome {
    let network = network(&arguments)?;
    let (bits, number) = (bits_left(&arguments, network, 1)?, arguments.integer::<u128>(2)?);
    let offset = last_offset(bits).checked_mul(number).and_then(|offset| offset.checked_add(number));
    let subnet = offset.and_then(|offset| subnet(network, offset, bits));
    Ok(subnet.ok_or_else(|| arguments.wrong(2, "a number that fits in the new bits"))?.into())
}

/// Each subnet is the first of its size after the one before.
fn cidrsubnets(arguments: Arguments<'_>) -> Outcome {
    let network = network(&arguments)?;
    let mut free = Some(0_u128);
    let next = |index| {
        let bits = bits_left(&arguments, network, index)?;
        let mask = last_offset(bits);
        let offset = free.and_then(|free| free.checked_add(mask)).map(|end| end & !mask);
        free = offset.and_then(|offset| (offset | mask).checked_add(1));
        offset
            .and_then(|offset| subnet(network, offset, bits))
            .ok_or_else(|| arguments.wrong(index, "a size that still fits"))
    };
    arguments.indices().skip(1).map(next).collect()
}
