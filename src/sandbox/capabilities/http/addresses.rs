//! Which addresses a plugin may reach.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::LazyLock,
};

use ipnet::IpNet;

/// IANA's special-purpose ranges, multicast, and Azure's host address. Of IPv6, all that lies
/// outside global unicast, and the ranges within it that tunnel or are never routed.
const CLOSED: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12
    192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
    ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";

static CLOSED_NETWORKS: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    CLOSED
        .split_whitespace()
        .map(|network| network.parse().expect("it is a network"))
        .collect()
});

#[derive(Clone, Debug, Default)]
pub struct AddressRules {
    /// Closed networks that the operator has opened.
    pub opened: Vec<IpNet>,
}

impl AddressRules {
    pub fn allows(&self, address: IpAddr) -> bool {
        let address = match address.to_canonical() {
            // NAT64 leads to the IPv4 address in its last bits.
            IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
                Ipv4Addr::from_bits(v6.to_bits() as u32).into()
            }
            address => address,
        };
        let within = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
        within(&self.opened) || !within(&CLOSED_NETWORKS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(rules: &AddressRules, addresses: &str) -> Vec<bool> {
        addresses
            .split_whitespace()
            .map(|address| rules.allows(address.parse().unwrap()))
            .collect()
    }

    #[test]
    fn inner_addresses_are_closed_in_every_spelling() {
        let closed = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.255.255 192.168.0.1 169.254.169.254 100.100.100.200 224.0.0.1
            255.255.255.255 :: ::1 fe80::1 fd00:ec2::254 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a9fe:a9fe 2002:7f00:1::";
        assert!(
            allowed(&AddressRules::default(), closed)
                .iter()
                .all(|allowed| !allowed)
        );
    }

    #[test]
    fn public_addresses_are_open() {
        let open = "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:1.1.1.1 64:ff9b::101:101";
        assert!(
            allowed(&AddressRules::default(), open)
                .iter()
                .all(|allowed| *allowed)
        );
    }

    #[test]
    fn the_operator_opens_exactly_the_networks_named() {
        let rules = AddressRules {
            opened: vec!["10.1.0.0/16".parse().unwrap()],
        };
        assert_eq!(
            allowed(&rules, "10.1.9.9 ::ffff:10.1.0.1 10.2.0.1 127.0.0.1"),
            [true, true, false, false]
        );
    }
}
