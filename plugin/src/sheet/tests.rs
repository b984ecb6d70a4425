use rust_xlsxwriter::{Format, Workbook};

use super::*;

fn with_choices(text: &str, choices: &[&str]) -> anyhow::Result<Sheet> {
    read(
        text.as_bytes(),
        &Options { choices: choices.iter().map(|choice| choice.parse().unwrap()).collect(), ..Options::default() },
    )
}

fn values(sheet: &Sheet, fields: &[Field]) -> Vec<String> {
    sheet.rows.iter().map(|row| fields.iter().map(|&field| row.get(field)).collect::<Vec<_>>().join("|")).collect()
}

fn error(text: &str, choices: &[&str]) -> String {
    with_choices(text, choices).unwrap_err().to_string()
}

#[test]
fn other_programs_exports_are_read_by_their_headings() {
    for text in [
        "IP,Ping,Hostname,Ports,MAC Address\n198.18.0.5,1 ms,cam,[n/s],00408c000050\n",
        "devMac,devName,devLastIP\n00408c000050,cam,198.18.0.5\n",
        "#TYPE Lease\n\"ScopeId\",\"IPAddress\",\"Name\",\"ClientId\"\n198.18.0.0,198.18.0.5,cam,00408c000050\n",
        "Assets\nName;Serial;Adres fizyczny;IP\ncam;123456789012;00408c000050;198.18.0.5\n",
        "Name,Unique ID,Ethernet,IP\ncam,17,00408c000050,198.18.0.5\n",
        "subnet,ip_address,hw_address,hostname,description\n198.18.0.0/24,198.18.0.5,00408c000050,cam,\n",
        "Device,Name,MAC,IP\nCamera,cam,00408c000050,198.18.0.5\n",
    ] {
        let sheet = with_choices(text, &[]).unwrap();
        assert_eq!(
            values(&sheet, &[Field::Name, Field::Mac, Field::Address]),
            ["cam|00408c000050|198.18.0.5"],
            "{text}"
        );
    }
}

#[test]
fn a_placeholder_is_an_empty_cell() {
    let sheet = with_choices("name,mac,ip,owner\n[n/a],[n/s],[n/a],-\n(unknown),N/A,n/a,'t Hoekje\n", &[]).unwrap();
    assert_eq!(values(&sheet, &[Field::Name, Field::Mac, Field::Address, Field::Owner]), ["|||", "||n/a|'t Hoekje"]);
}

#[test]
fn a_column_is_never_guessed_at_or_dropped_without_a_word() {
    let ports = "Device,Name,MAC address\ntill-1,eth0,00408c000050\n";
    assert!(error(ports, &[]).contains(
        r#""Device", "Name", "MAC address", "Name" seems to name ports: choose with --column name="Device""#
    ));
    assert_eq!(values(&with_choices(ports, &["name=device"]).unwrap(), &[Field::Name]), ["till-1"]);
    assert!(
        error("Assets\nName;HW;Wo\na;00408c000050;00408c000051\n", &[])
            .ends_with(r#"found are "Name", "HW", "Wo": pass --column mac=HEADING"#)
    );
    assert!(error("Device,Name,MAC\na,iDRAC,00408c000050\nb,1/1,00408c000051\n", &[]).contains("seems to name ports"));
    assert!(with_choices("Name,Hostname,MAC\nLAN 1 switch,a,00408c000050\n", &[]).is_ok());
    assert!(
        with_choices("name,mac,owner\na,00408c000050,Smith, J\n", &[]).unwrap().remarks[1]
            .message
            .starts_with("line 2 has more cells")
    );
    assert!(error("camera,00:40:8c:00:00:50\n", &[]).contains("no header row"));
    assert!(error("name,MAC (Wi-Fi),MAC (LAN)\n", &[]).starts_with(r#"both "MAC (Wi-Fi)" and "MAC (LAN)""#));
    assert!(error("name,mac\n", &["owner=Who"]).starts_with(r#"it has no column "Who""#));

    let sheet =
        with_choices("name,mac,address,Mgmt,Notes,Comments\na,00408c000050,1 High St,198.18.0.50,x,y\n", &[]).unwrap();
    assert!(
        sheet.remarks[0].message.ends_with(r#"ignoring "address", "Mgmt""#)
            && sheet.remarks[1].message.starts_with(r#""Mgmt" holds IP"#)
    );
    assert_eq!(values(&sheet, &[Field::Address, Field::Description]), ["|x\ny"]);
    assert_eq!(
        values(&with_choices("Asset,Name (required),MAC\n17,till,00408c000050\n", &[]).unwrap(), &[Field::Name]),
        ["till"]
    );
}

#[test]
fn a_workbook_is_read_as_it_shows() {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "Read me").unwrap().write(1_048_575, 16_383, "far away").unwrap();
    let sheet = workbook.add_worksheet().set_name("Tills").unwrap();
    sheet.write_row(2, 1, ["Site", "Name", "MAC", "Serial"]).unwrap();
    sheet.merge_range(3, 1, 4, 1, "store-12", &Format::new()).unwrap();
    sheet.write_row(3, 2, ["a", "00408c000050"]).unwrap().write(3, 4, 123_456_789_012.0).unwrap();
    sheet.write_row(4, 2, ["b", "00408c000051"]).unwrap().write(4, 4, 1.234e17).unwrap();
    let sheet = read(&workbook.save_to_buffer().unwrap(), &Options::default()).unwrap();
    assert_eq!(
        values(&sheet, &[Field::Site, Field::Name, Field::Serial]),
        ["store-12|a|123456789012", "store-12|b|1.234E+17"]
    );
    assert!(sheet.rows[1].line == 5 && sheet.remarks[1].message.starts_with("\"Serial\" holds numbers"));

    workbook.add_worksheet().set_name("Spares").unwrap().write_row(0, 0, ["name", "mac"]).unwrap();
    let bytes = workbook.save_to_buffer().unwrap();
    assert!(
        read(&bytes, &Options::default()).unwrap_err().to_string().contains(r#""Tills", "Spares" each have a header"#)
    );
    assert_eq!(read(&bytes, &Options { sheet: Some("tills".to_owned()), ..Options::default() }).unwrap().rows.len(), 2);
}

#[test]
fn a_file_past_a_limit_is_refused() {
    assert!(error(&format!("name,mac\n{}", "a,b\n".repeat(MAX_ROWS + 1)), &[]).contains("limit of 10000 rows"));
    for (text, limit) in [
        (",".repeat(2 << 20), "line 1 is longer than the limit"),
        (format!("name,mac\n\"{}", "x\n".repeat(1 << 20)), "line 2 is longer than the limit"),
        (format!("{{\"devices\": [{}0]}}", "0,".repeat(MAX_ROWS)), "limit of 10000 rows"),
        (format!("{{\"devices\": [{{\"name\": [{}0]}}]}}", "0,".repeat(1 << 20)), "entry 1 is longer than the limit"),
    ] {
        assert!(error(&text, &[]).contains(limit), "{}", error(&text, &[]));
    }
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write_column(0, 0, vec!["x".repeat(32_000); 2200]).unwrap();
    assert!(
        read(&workbook.save_to_buffer().unwrap(), &Options::default())
            .unwrap_err()
            .to_string()
            .contains("limit of 64 MiB")
    );
}

#[test]
fn a_servers_list_gives_each_device_once_and_only_its_reserved_address() {
    let windows = "Client IP Address,Name,Lease Expiration,Type,Unique ID,Description\n\
        198.18.0.21,till-1.shop.test,Reservation (active),DHCP,001422000201,\n\
        198.18.0.22,iPad.shop.test,1/2/2027 9:00:00 AM,DHCP,001422000202,\n\
        198.18.0.23,BAD_ADDRESS,1/2/2027 9:00:00 AM,DHCP,170012c6,This address is already in use\n\
        198.18.0.24,iPad,1/2/2027 9:00:00 AM,DHCP,01-00-14-22-00-02-04,\n";
    let powershell = "IPAddress,ScopeId,ClientId,HostName,AddressState\n\
        198.18.0.21,198.18.0.0,00-14-22-00-02-01,till-1,InactiveReservation\n198.18.0.22,,00-14-22-00-02-02,iPad,Active\n\
        198.18.0.24,,00-14-22-00-02-04,iPad,Active\n";
    let netalertx = "devMac,devName,devLastIP,devStaticIP,devIsArchived\nInternet,Internet,203.0.113.9,0,0\n\
        00:14:22:00:02:01,till-1,198.18.0.21,1,0\n00:14:22:00:02:02,iPad,198.18.0.22,0,0\n\
        00:14:22:00:02:03,(name not found),198.18.0.23,0,1\n00:14:22:00:02:04,iPad,198.18.0.24,0,0\n";
    let routeros = "address;mac-address;host-name;dynamic\n198.18.0.21;00:14:22:00:02:01;till-1;false\n\
        198.18.0.22;00:14:22:00:02:02;iPad;true\n198.18.0.24;00:14:22:00:02:04;iPad;true\n";
    let dnsmasq = "0 00:14:22:00:02:01 198.18.0.21 till-1 *\n1798000000 00:14:22:00:02:02 198.18.0.22 iPad 01:00:14:22:00:02:02\n\
        1798000000 00:14:22:00:02:04 198.18.0.24 iPad *\nduid 00:01:00:01\n1798000000 7 2001:db8::7 iPad 00:01\n";
    for text in [windows, &windows.replace(',', "\t"), powershell, netalertx, routeros, dnsmasq] {
        let read = values(&with_choices(text, &[]).unwrap(), &[Field::Name, Field::Address]);
        assert_eq!(read, ["till-1|198.18.0.21", "iPad 000202|", "iPad 000204|"], "{text}");
    }
    let skipped = with_choices(netalertx, &[]).unwrap().skipped;
    assert_eq!(format!("{skipped:?}"), r#"{"marked as archived": 1, "with no device's MAC": 1}"#);

    let reservations = "IPAddress,AddressState,ClientId,Name,Type\n198.18.0.21,,00-14-22-00-02-01,till-1,Both\n";
    assert_eq!(values(&with_choices(reservations, &[]).unwrap(), &[Field::Address]), ["198.18.0.21"]);

    let kea = "address,hwaddr,client_id,valid_lifetime,expire,subnet_id,hostname,state\n\
        198.18.0.21,00:14:22:00:02:01,ff:00:00:02:01,3600,1798000000,1,old.,0\n198.18.0.9,,,86400,1798000000,1,,1\n\
        198.18.0.25,00:14:22:00:02:01,ff:00:00:02:01,3600,1798001800,1,till-1.,0\n\
        198.18.0.21,00:14:22:00:02:01,,0,1798000000,1,,2\n\
        198.18.0.30,00:14:22:00:02:09,,3600,1798000000,1,gone.,0\n198.18.0.30,00:14:22:00:02:09,,0,1798000000,1,,2\n";
    let fields = [Field::Name, Field::Mac, Field::Address];
    assert_eq!(values(&with_choices(kea, &[]).unwrap(), &fields), ["till-1|00:14:22:00:02:01|"]);
    let kept = read(kea.as_bytes(), &Options { keep_addresses: true, ..Options::default() }).unwrap();
    assert_eq!(values(&kept, &fields), ["till-1|00:14:22:00:02:01|198.18.0.25"]);
}

#[test]
fn a_row_of_totals_is_counted_and_chosen_descriptions_are_joined() {
    let text = "Name,MAC,Make,Model\nTotal,00408c000050,Leica,TS16\nTotal: 1 device,1,,\n";
    let sheet = with_choices(text, &["description=Model", "description=Make"]).unwrap();
    assert_eq!(values(&sheet, &[Field::Name, Field::Description]), ["Total|TS16\nLeica"]);
    assert_eq!(sheet.skipped["of totals"], 1);
}

#[test]
fn a_named_encoding_overrides_the_guess_and_is_told() {
    let options = Options { encoding: encoding("cp1250").ok(), ..Options::default() };
    let sheet = read(b"name,mac,owner\na,00408c000050,\xa3ukasz\n", &options).unwrap();
    assert_eq!(values(&sheet, &[Field::Owner]), ["Łukasz"]);
    assert_eq!(sheet.remarks[0].message, "reading the file as windows-1250");
}
