//! Pure: nothing here opens a socket or asks a resolver.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use toolyard_net::AddressClass::{LinkLocal, Loopback, Metadata, Private, Public, Reserved};
use toolyard_net::{Pinned, classify, parse_address};

#[test]
fn each_range_has_its_class_up_to_its_edges() {
    let table = [
        (Loopback, "127.0.0.1 127.255.255.255 0.0.0.0 ::1 ::"),
        (
            Private,
            "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 100.127.255.255",
        ),
        (Private, "fc00:: fdff::1 fec0::1 64:ff9b:1::808:808"),
        (LinkLocal, "169.254.0.0 169.254.255.255 fe80::1 febf::1"),
        (
            Metadata,
            "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254",
        ),
        (
            Reserved,
            "0.0.0.1 192.0.2.1 198.18.0.0 198.19.255.255 203.0.113.1 224.0.0.1 255.255.255.255",
        ),
        (Reserved, "ff02::1 2001::1 2001:db8::1 100::1 4000::1"),
        (
            Public,
            "1.0.0.0 9.255.255.255 11.0.0.0 126.255.255.255 128.0.0.0 172.15.255.255 172.32.0.0",
        ),
        (
            Public,
            "100.63.255.255 100.128.0.0 169.253.0.1 198.20.0.0 223.255.255.255 2606:4700::1 2001:200::1",
        ),
    ];
    for (class, addresses) in table {
        for address in addresses.split(' ') {
            assert_eq!(classify(address.parse().unwrap()), class, "{address}");
        }
    }
}

#[test]
fn every_spelling_of_an_address_has_the_same_class() {
    for bits in (0..=u32::MAX).step_by(1_000_003).chain([0x7f00_0001, 0xa9fe_a9fe]).skip(1) {
        let address = Ipv4Addr::from(bits);
        let [a, b, c, d] = address.octets();
        let (high, low) = (bits >> 16, bits & 0xffff);
        let plain = [
            format!("{bits}"),
            format!("0X{bits:x}"),
            format!("0{a:o}.0x{b:X}.{c}.{d}."),
            format!("{a}.{}", bits & 0xff_ffff),
            format!("{a}.{b}.{low}"),
        ];
        for text in plain {
            assert_eq!(parse_address(&text), Some(IpAddr::V4(address)), "{text}");
        }
        for text in [
            format!("[::ffff:{address}]"),
            format!("64:ff9b::{address}"),
            format!("2002:{high:x}:{low:x}::1"),
        ] {
            assert_eq!(
                parse_address(&text).map(classify),
                Some(classify(address.into())),
                "{text}"
            );
        }
    }
}

#[test]
fn names_and_malformed_numbers_are_not_addresses() {
    for text in [
        "",
        ".",
        "a.test",
        "1.2.3.4.5",
        "256.1.1.1",
        "1.2.3.256",
        "4294967296",
        "08.1.1.1",
        "+1",
        "0xé",
        "[::1",
    ] {
        assert_eq!(parse_address(text), None, "{text}");
    }
}

#[test]
fn one_address_that_is_not_public_refuses_the_whole_answer() {
    let answer: Vec<SocketAddr> =
        vec!["11.0.0.1:80".parse().unwrap(), "10.0.0.1:80".parse().unwrap()];
    let refusal = Pinned::check("a.test", answer.clone(), |_| false).unwrap_err();
    assert_eq!(refusal.to_string(), "a.test is a private address (10.0.0.1)");
    assert_eq!(
        Pinned::check("a.test", answer.clone(), |address| address == answer[1].ip())
            .unwrap()
            .addresses(),
        answer
    );
    assert!(Pinned::check("a.test", Vec::new(), |_| true).is_err());
}
