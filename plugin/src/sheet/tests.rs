use rust_xlsxwriter::{Format, Workbook};

use super::*;

fn with_choices(text: &str, choices: &[&str]) -> anyhow::Result<Sheet> {
    read(
        text.as_bytes(),
        &Options { choices: choices.iter().map(|choice| choice.parse().unwrap()).collect(), sheet: None },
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
        error("Assets\nName;HW;Wo\na;00408c000050;x\n", &[])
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
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write_column(0, 0, vec!["x".repeat(32_000); 2200]).unwrap();
    assert!(
        read(&workbook.save_to_buffer().unwrap(), &Options::default())
            .unwrap_err()
            .to_string()
            .contains("limit of 64 MiB")
    );
}
