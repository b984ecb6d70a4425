# promtool test rules tests/alerts.test.yaml
#
# Samples are a minute apart. Each controller alert goes through a failover while it is pending:
# pod a's series goes stale, nobody leads for that minute, and then pod b's begins.
rule_files:
  - ../charts/arpscope/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: a failover is no absence of the controller, but a standby alone is
    interval: 1m
    input_series:
      - {series: 'arpscope_leader{pod="a"}', values: 1x2 stale}
      - {series: 'arpscope_leader{pod="b"}', values: 0x3 1x3 0x5}
    alert_rule_test:
      - {alertname: ArpscopeControllerDown, eval_time: 3m, exp_alerts: []}
      - {alertname: ArpscopeControllerDown, eval_time: 5m, exp_alerts: []}
      - alertname: ArpscopeControllerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No arpscope controller is running.
              description: Sites, Devices and nodes keep the status that they had, and no alert about them can fire.
              runbook: docs/alerts.md#arpscopecontrollerdown

  - name: a Site that stays unreachable fires, and one whose uplink returns does not
    interval: 1m
    input_series:
      - {series: 'arpscope_site_unreachable{site="store-1",pod="a"}', values: 1x2 stale}
      - {series: 'arpscope_site_unreachable{site="store-1",pod="b"}', values: _x4 1x4}
      - {series: 'arpscope_site_unreachable{site="store-2",pod="b"}', values: 1x3 0x5}
    alert_rule_test:
      - alertname: ArpscopeSiteUnreachable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, site: store-1}
            exp_annotations:
              summary: Every node at store-1 is unreachable.
              description: Nothing is known of its LAN. Check the site's uplink and power.
              runbook: docs/alerts.md#arpscopesiteunreachable

  - name: a lasting conflict fires, and a brief one does not
    interval: 1m
    input_series:
      - {series: 'arpscope_site_devices{site="store-1",state="Conflict",pod="a"}', values: 2x2 stale}
      - {series: 'arpscope_site_devices{site="store-1",state="Conflict",pod="b"}', values: _x4 2x4 0x5}
      - {series: 'arpscope_site_devices{site="store-2",state="Conflict",pod="b"}', values: 1x3 0x10}
      - {series: 'arpscope_site_devices{site="store-2",state="Online",pod="b"}', values: 40x15}
    alert_rule_test:
      - {alertname: ArpscopeAddressConflict, eval_time: 4m, exp_alerts: []}
      - alertname: ArpscopeAddressConflict
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, site: store-1}
            exp_annotations:
              summary: Several machines claim one address at store-1.
              description: "Addresses in conflict: 2. Traffic for them may reach the wrong machine."
              runbook: docs/alerts.md#arpscopeaddressconflict
      - {alertname: ArpscopeAddressConflict, eval_time: 9m, exp_alerts: []}

  - name: an agent's own conflict fires only where it has no Site
    interval: 1m
    input_series:
      - {series: 'arpscope_devices{node="edge-1",instance="a:9711",state="Conflict"}', values: 1x9}
      - {series: 'arpscope_node_liveness{node="edge-1",site="store-1",state="Reporting"}', values: 1x9}
      - {series: 'arpscope_devices{node="edge-2",instance="b:9711",state="Conflict"}', values: 1x9}
      - {series: 'arpscope_node_liveness{node="edge-2",state="Reporting"}', values: 1x9}
      - {series: 'arpscope_devices{instance="standalone:9711",state="Conflict"}', values: 1x9}
    alert_rule_test:
      - alertname: ArpscopeAddressConflict
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, node: edge-2, instance: "b:9711"}
            exp_annotations:
              summary: Several machines claim one address at edge-2.
              description: "Addresses in conflict: 1. Traffic for them may reach the wrong machine."
              runbook: docs/alerts.md#arpscopeaddressconflict
          - exp_labels: {severity: critical, instance: "standalone:9711"}
            exp_annotations:
              summary: Several machines claim one address at standalone:9711.
              description: "Addresses in conflict: 1. Traffic for them may reach the wrong machine."
              runbook: docs/alerts.md#arpscopeaddressconflict

  - name: a fault of the LAN fires once for its Site, and for a node only where it has no Site
    interval: 1m
    input_series:
      - {series: 'arpscope_site_faults{site="store-1",kind="Loop"}', values: 1x4 0x5}
      - {series: 'arpscope_site_faults{site="store-1",kind="RogueRouter"}', values: 0x9}
      - {series: 'arpscope_lan_faults{node="edge-1",instance="a:9711",kind="RogueRouter"}', values: 1x9}
      - {series: 'arpscope_node_liveness{node="edge-1",site="store-1",state="Reporting"}', values: 1x9}
      - {series: 'arpscope_lan_faults{node="edge-2",instance="b:9711",kind="DhcpSilent"}', values: 1x4 0x5}
    alert_rule_test:
      - {alertname: ArpscopeLanFault, eval_time: 2m, exp_alerts: []}
      - alertname: ArpscopeLanFault
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, site: store-1, kind: Loop}
            exp_annotations:
              summary: The LAN at store-1 has the fault Loop.
              description: Run `kubectl arpscope doctor`, or open the Site's page, to see the machine and what to do.
              runbook: docs/alerts.md#arpscopelanfault
          - exp_labels: {severity: critical, node: edge-2, instance: "b:9711", kind: DhcpSilent}
            exp_annotations:
              summary: The LAN at edge-2 has the fault DhcpSilent.
              description: Run `kubectl arpscope doctor`, or open the Site's page, to see the machine and what to do.
              runbook: docs/alerts.md#arpscopelanfault
      - {alertname: ArpscopeLanFault, eval_time: 6m, exp_alerts: []}

  - name: an offline Device is missing, and one that is deleted is not
    interval: 1m
    input_series:
      - {series: 'arpscope_leader{pod="a"}', values: 1x2 stale}
      - {series: 'arpscope_leader{pod="b"}', values: _x4 1x12}
      - {series: 'arpscope_device_up{site="store-1",namespace="shop",name="till",pod="a"}', values: 0x2 stale}
      - {series: 'arpscope_device_up{site="store-1",namespace="shop",name="till",pod="b"}', values: _x4 0x4 1x5}
      - {series: 'arpscope_device_up{site="store-1",namespace="shop",name="camera",pod="b"}', values: 1x15}
      - {series: 'arpscope_device_up{site="store-2",namespace="shop",name="scale",pod="b"}', values: 0 stale}
    alert_rule_test:
      - {alertname: ArpscopeDeviceMissing, eval_time: 4m, exp_alerts: []}
      - alertname: ArpscopeDeviceMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, site: store-1, namespace: shop, name: till}
            exp_annotations:
              summary: Device shop/till is missing at store-1.
              description: It is declared, but does not answer ARP. Check its power and its cable.
              runbook: docs/alerts.md#arpscopedevicemissing
      - {alertname: ArpscopeDeviceMissing, eval_time: 9m, exp_alerts: []}

  - name: a missing Device's alert says whose it is and where
    interval: 1m
    input_series:
      - {series: 'arpscope_device_up{site="s",namespace="shop",name="till"}', values: 0x7 1x5}
      - {series: 'arpscope_missing_device{site="s",namespace="shop",name="till",display_name="Till 3",owner="Retail IT",location="Lane 3"}', values: 1x7 stale}
    alert_rule_test:
      - alertname: ArpscopeDeviceMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, site: s, namespace: shop, name: till, display_name: Till 3, owner: Retail IT, location: Lane 3}
            exp_annotations:
              summary: Device shop/till (Till 3) is missing at s.
              description: "It is declared, but does not answer ARP. Check its power and its cable. Location: Lane 3. Owner: Retail IT."
              runbook: docs/alerts.md#arpscopedevicemissing
      - {alertname: ArpscopeDeviceMissing, eval_time: 8m, exp_alerts: []}

  - name: each unknown machine and each stray has its own alert, through a failover
    interval: 1m
    input_series:
      - {series: 'arpscope_device_up{site="s",namespace="shop",name="till"}', values: 1x12}
      - {series: 'arpscope_unknown_machine{site="s",ip="198.18.0.9",mac="b8:27:eb:00:00:09",vendor="Raspberry Pi",name="pi",pod="a"}', values: 1x2 stale}
      - {series: 'arpscope_unknown_machine{site="s",ip="198.18.0.9",mac="b8:27:eb:00:00:09",vendor="Raspberry Pi",name="pi",pod="b"}', values: _x4 1x3 stale}
      - {series: 'arpscope_unknown_machine{site="s",ip="198.18.0.8",mac="b8:27:eb:00:00:08"}', values: _x3 1 stale}
      - {series: 'arpscope_unknown_machine{site="new",ip="198.18.0.7",mac="b8:27:eb:00:00:07"}', values: 1x12}
      - {series: 'arpscope_stray_machine{site="s",ip="192.168.0.90",mac="00:40:8c:00:00:90",type="Camera"}', values: 1x12}
    alert_rule_test:
      - alertname: ArpscopeUnknownMachine
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, site: s, ip: 198.18.0.9, mac: "b8:27:eb:00:00:09", vendor: Raspberry Pi, name: pi}
            exp_annotations:
              summary: An undeclared machine is at 198.18.0.9 at s.
              description: "MAC: b8:27:eb:00:00:09. Vendor: Raspberry Pi. Name: pi."
              runbook: docs/alerts.md#arpscopeunknownmachine
      - {alertname: ArpscopeUnknownMachine, eval_time: 11m, exp_alerts: []}
      - alertname: ArpscopeStrayMachine
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, site: s, ip: 192.168.0.90, mac: "00:40:8c:00:00:90", type: Camera}
            exp_annotations:
              summary: A machine at s has 192.168.0.90, outside the LAN's addresses.
              description: "MAC: 00:40:8c:00:00:90. Type: Camera."
              runbook: docs/alerts.md#arpscopestraymachine

  - name: alerts name the port, and a switch that stays unread is told once
    interval: 1m
    input_series:
      - {series: 'arpscope_stray_machine{site="s",mac="00:40:8c:00:00:90"}', values: 1x20}
      - {series: 'arpscope_machine_port{site="s",mac="00:40:8c:00:00:90",switch="office",port="Gi1/0/5"}', values: 1x20}
      - {series: 'arpscope_machine_port{site="t",mac="00:40:8c:00:00:90",switch="yard",port="2"}', values: 1x20}
      - {series: 'arpscope_switch_ready{site="s",switch="office",state="Unreachable"}', values: 0x7 stale}
      - {series: 'arpscope_switch_ready{site="s",switch="office",state="Partial"}', values: _x8 0x12}
      - {series: 'arpscope_switch_ready{site="s",switch="core",state="Ready"}', values: 1x20}
    alert_rule_test:
      - alertname: ArpscopeStrayMachine
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, site: s, mac: "00:40:8c:00:00:90"}
            exp_annotations:
              summary: A machine at s gets no address.
              description: "MAC: 00:40:8c:00:00:90. It is on the switch office, port Gi1/0/5."
              runbook: docs/alerts.md#arpscopestraymachine
      - {alertname: ArpscopeSwitchUnread, eval_time: 14m, exp_alerts: []}
      - alertname: ArpscopeSwitchUnread
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, site: s, switch: office}
            exp_annotations:
              summary: The switch office at s is not being read.
              description: It is down, or its poller can't read it in full. Its machines keep the ports that they last had.
              runbook: docs/alerts.md#arpscopeswitchunread

  - name: unknown machines count only at a Site that declares Devices
    interval: 1m
    input_series:
      - {series: 'arpscope_site_unknown_devices{site="store-1",pod="a"}', values: 3x2 stale}
      - {series: 'arpscope_site_unknown_devices{site="store-1",pod="b"}', values: _x4 3x12 0x5}
      - {series: 'arpscope_device_up{site="store-1",namespace="shop",name="till",pod="a"}', values: 1x2 stale}
      - {series: 'arpscope_device_up{site="store-1",namespace="shop",name="till",pod="b"}', values: _x4 1x20}
      - {series: 'arpscope_site_unknown_devices{site="store-2",pod="b"}', values: 40x20}
    alert_rule_test:
      - {alertname: ArpscopeUnknownDevice, eval_time: 14m, exp_alerts: []}
      - alertname: ArpscopeUnknownDevice
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info, site: store-1}
            exp_annotations:
              summary: An undeclared machine is on the LAN at store-1.
              description: "Machines that answer and are no node, pod or declared Device: 3."
              runbook: docs/alerts.md#arpscopeunknowndevice
      - {alertname: ArpscopeUnknownDevice, eval_time: 17m, exp_alerts: []}

  - name: a dead agent fires with or without a Site, and a restart or an unreachable node does not
    interval: 1m
    input_series:
      - {series: 'arpscope_node_liveness{site="store-1",node="edge-1",state="AgentDown",pod="a"}', values: 1x2 stale}
      - {series: 'arpscope_node_liveness{site="store-1",node="edge-1",state="AgentDown",pod="b"}', values: _x4 1x6 stale}
      - {series: 'arpscope_node_liveness{node="edge-2",state="AgentDown",pod="b"}', values: 1x10 stale}
      - {series: 'arpscope_node_liveness{site="store-1",node="edge-3",state="AgentDown",pod="b"}', values: 1x5 stale}
      - {series: 'arpscope_node_liveness{site="store-1",node="edge-3",state="Reporting",pod="b"}', values: _x6 1x10}
      - {series: 'arpscope_node_liveness{site="store-1",node="edge-4",state="Unreachable",pod="b"}', values: 1x15}
    alert_rule_test:
      - {alertname: ArpscopeAgentDown, eval_time: 9m, exp_alerts: []}
      - alertname: ArpscopeAgentDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, site: store-1, node: edge-1}
            exp_annotations:
              summary: The arpscope agent on edge-1 is down.
              description: The node is reachable, but its report of the LAN is no longer current.
              runbook: docs/alerts.md#arpscopeagentdown
          - exp_labels: {severity: warning, node: edge-2}
            exp_annotations:
              summary: The arpscope agent on edge-2 is down.
              description: The node is reachable, but its report of the LAN is no longer current.
              runbook: docs/alerts.md#arpscopeagentdown
      - {alertname: ArpscopeAgentDown, eval_time: 13m, exp_alerts: []}

  - name: an unreachable node fires only while it answers ARP
    interval: 1m
    input_series:
      - {series: 'arpscope_node_on_lan{site="store-1",node="edge-1",pod="a"}', values: 1x2 stale}
      - {series: 'arpscope_node_on_lan{site="store-1",node="edge-1",pod="b"}', values: _x4 1x4 stale}
      - {series: 'arpscope_node_on_lan{site="store-1",node="edge-2",pod="b"}', values: 1x2 0x12}
    alert_rule_test:
      - {alertname: ArpscopeNodeUnreachableOnLan, eval_time: 4m, exp_alerts: []}
      - alertname: ArpscopeNodeUnreachableOnLan
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, site: store-1, node: edge-1}
            exp_annotations:
              summary: Node edge-1 is unreachable, but still on the LAN at store-1.
              description: It answers its peers' ARP, so it has power and a link. Its pods may still be running.
              runbook: docs/alerts.md#arpscopenodeunreachableonlan
      - {alertname: ArpscopeNodeUnreachableOnLan, eval_time: 11m, exp_alerts: []}

  - name: incomplete sweeps fire, and loss that retries made up for does not
    interval: 1m
    input_series:
      - {series: 'arpscope_sweep_loss_ratio{node="edge-1",interface="eth0"}', values: 0.85x30}
      - {series: 'arpscope_sweep_complete{node="edge-1",interface="eth0"}', values: 0x24 1x5}
      - {series: 'arpscope_sweep_loss_ratio{node="edge-1",interface="wlan0"}', values: 0.3x30}
      - {series: 'arpscope_sweep_complete{node="edge-1",interface="wlan0"}', values: 1x30}
    alert_rule_test:
      - {alertname: ArpscopeLossySweep, eval_time: 19m, exp_alerts: []}
      - alertname: ArpscopeLossySweep
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: edge-1, interface: eth0}
            exp_annotations:
              summary: Sweeps of eth0 on edge-1 may be missing devices.
              description: The last sweep was incomplete, with 85% measured loss.
              runbook: docs/alerts.md#arpscopelossysweep
      - {alertname: ArpscopeLossySweep, eval_time: 25m, exp_alerts: []}

  - name: a healthy scanner does not hide a lossy one
    interval: 1m
    input_series:
      - {series: 'arpscope_sweep_loss_ratio{instance="a:11211",interface="eth0"}', values: 0.85x30}
      - {series: 'arpscope_sweep_complete{instance="a:11211",interface="eth0"}', values: 0x30}
      - {series: 'arpscope_sweep_loss_ratio{instance="b:11211",interface="eth0"}', values: 0x30}
      - {series: 'arpscope_sweep_complete{instance="b:11211",interface="eth0"}', values: 1x30}
    alert_rule_test:
      - alertname: ArpscopeLossySweep
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:11211", interface: eth0}
            exp_annotations:
              summary: Sweeps of eth0 on a:11211 may be missing devices.
              description: The last sweep was incomplete, with 85% measured loss.
              runbook: docs/alerts.md#arpscopelossysweep

  - name: a halted rollout fires until it is reverted, through a second failover
    interval: 1m
    input_series:
      - {series: 'arpscope_site_rollout_halted{site="store-1",pod="a"}', values: 1x2 stale}
      - {series: 'arpscope_site_rollout_halted{site="store-1",pod="b"}', values: _x4 1x2 stale}
      - {series: 'arpscope_site_rollout_halted{site="store-1",pod="c"}', values: _x8 1x2 0x5}
      - {series: 'arpscope_site_rollout_halted{site="store-2",pod="b"}', values: 0x15}
    alert_rule_test:
      - {alertname: ArpscopeRolloutHalted, eval_time: 4m, exp_alerts: []}
      - alertname: ArpscopeRolloutHalted
        eval_time: 5m
        exp_alerts: &halted
          - exp_labels: {severity: warning, site: store-1}
            exp_annotations:
              summary: The rollout of scan settings at store-1 has halted.
              description: A canary failed. The other nodes keep the last good settings until someone acts.
              runbook: docs/alerts.md#arpscoperollouthalted
      - {alertname: ArpscopeRolloutHalted, eval_time: 7m, exp_alerts: *halted}
      - {alertname: ArpscopeRolloutHalted, eval_time: 8m, exp_alerts: *halted}
      - {alertname: ArpscopeRolloutHalted, eval_time: 11m, exp_alerts: []}

  - name: a subnet fires above nine tenths, Site by Site, unless it is point-to-point
    interval: 1m
    input_series:
      - {series: 'arpscope_site_subnet_addresses{site="store-1",subnet="198.18.0.0/24",pod="a"}', values: 254x2 stale}
      - {series: 'arpscope_site_subnet_used_addresses{site="store-1",subnet="198.18.0.0/24",pod="a"}', values: 240x2 stale}
      - {series: 'arpscope_site_subnet_addresses{site="store-1",subnet="198.18.0.0/24",pod="b"}', values: _x4 254x30}
      - {series: 'arpscope_site_subnet_used_addresses{site="store-1",subnet="198.18.0.0/24",pod="b"}', values: _x4 240x30}
      - {series: 'arpscope_site_subnet_addresses{site="store-2",subnet="198.18.0.0/24",pod="b"}', values: 254x30}
      - {series: 'arpscope_site_subnet_used_addresses{site="store-2",subnet="198.18.0.0/24",pod="b"}', values: 228x30}
      - {series: 'arpscope_site_subnet_addresses{site="store-2",subnet="198.18.1.0/30",pod="b"}', values: 2x30}
      - {series: 'arpscope_site_subnet_used_addresses{site="store-2",subnet="198.18.1.0/30",pod="b"}', values: 2x30}
    alert_rule_test:
      - {alertname: ArpscopeSubnetNearlyFull, eval_time: 29m, exp_alerts: []}
      - alertname: ArpscopeSubnetNearlyFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, site: store-1, subnet: 198.18.0.0/24}
            exp_annotations:
              summary: Subnet 198.18.0.0/24 at store-1 is nearly full.
              description: 94.49% of its usable addresses are taken.
              runbook: docs/alerts.md#arpscopesubnetnearlyfull

  - name: an object that stays unreadable fires, and one that is rewritten does not
    interval: 1m
    input_series:
      - {series: 'arpscope_unreadable_objects{kind="Site",pod="a"}', values: 1x2 stale}
      - {series: 'arpscope_unreadable_objects{kind="Site",pod="b"}', values: _x4 1x15}
      - {series: 'arpscope_unreadable_objects{kind="Device",pod="b"}', values: 3x4 0x15}
    alert_rule_test:
      - {alertname: ArpscopeUnreadableObject, eval_time: 14m, exp_alerts: []}
      - alertname: ArpscopeUnreadableObject
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Site}
            exp_annotations:
              summary: The arpscope controller can't read every Site.
              description: "Objects that it can't decode, and leaves as they are: 1."
              runbook: docs/alerts.md#arpscopeunreadableobject

  - name: a receiver that keeps failing raises an alert
    interval: 1m
    input_series:
      - {series: 'arpscope_console_failing_receivers{pod="a"}', values: 0x4 1x20}
      - {series: 'arpscope_console_notify_file_refused{pod="a"}', values: 0x25}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ArpscopeReceiverFailing", alertstate="firing"})', eval_time: 14m, exp_samples: []}
      - {expr: 'count(ALERTS{alertname="ArpscopeReceiverFailing", alertstate="firing"})', eval_time: 15m, exp_samples: [{value: 1}]}

  - name: a standby console is no trouble, but a database that stays away is
    interval: 1m
    input_series:
      - {series: 'arpscope_console_recording{pod="a"}', values: 1x14 0x15}
      - {series: 'arpscope_console_database_up{pod="a"}', values: 1x14 0x15}
      - {series: 'arpscope_console_recording{pod="b"}', values: 0x30}
      - {series: 'arpscope_console_database_up{pod="b"}', values: 1x14 0x15}
    alert_rule_test:
      - {alertname: ArpscopeHistoryNotRecorded, eval_time: 24m, exp_alerts: []}
      - alertname: ArpscopeHistoryNotRecorded
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The arpscope console is not recording history.
              description: It is not running, or can't use its database or the API server. Changes will be lost if this lasts.
              runbook: docs/alerts.md#arpscopehistorynotrecorded

  - name: a console that should run and has no series raises the same alert
    interval: 1m
    input_series:
      - {series: 'arpscope_console_expected{pod="a"}', values: 1x30}
      - {series: 'arpscope_console_recording{pod="c"}', values: _x20 1x10}
      - {series: 'arpscope_console_database_up{pod="c"}', values: _x20 1x10}
    promql_expr_test:
      - expr: count(ALERTS{alertname="ArpscopeHistoryNotRecorded", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{value: 1}]
      - {expr: 'ALERTS{alertname="ArpscopeHistoryNotRecorded"}', eval_time: 21m, exp_samples: []}

  - name: when a Site's link goes down, a critical alert fires and nothing resolves
    interval: 1m
    input_series:
      - {series: 'arpscope_leader', values: 1x60}
      - {series: 'arpscope_site_observed{site="s"}', values: 1x19 0x19 1x20}
      - {series: 'arpscope_device_up{site="s",namespace="shop",name="till"}', values: 0x19 stale _x19 1x20}
      - {series: 'arpscope_device_unobserved{site="s",namespace="shop",name="till"}', values: _x20 1x19 stale}
      - {series: 'arpscope_site_devices{site="s",state="Conflict"}', values: 1x19 0x40}
      - {series: 'arpscope_site_unknown_devices{site="s"}', values: 1x19 0x40}
      - {series: 'arpscope_unknown_machine{site="s",ip="198.18.0.9",mac="b8:27:eb:00:00:09"}', values: 1x19 stale}
      - {series: 'arpscope_stray_machine{site="s",mac="00:40:8c:00:00:90"}', values: 1x19 stale}
    promql_expr_test:
      - expr: count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[19m30s]) == 20)
        eval_time: 39m
        exp_samples:
          - {labels: '{alertname="ArpscopeDeviceMissing"}', value: 1}
          - {labels: '{alertname="ArpscopeAddressConflict"}', value: 1}
          - {labels: '{alertname="ArpscopeUnknownDevice"}', value: 1}
          - {labels: '{alertname="ArpscopeUnknownMachine"}', value: 1}
          - {labels: '{alertname="ArpscopeStrayMachine"}', value: 1}
      - {expr: ALERTS, eval_time: 46m, exp_samples: []}
    alert_rule_test:
      - alertname: ArpscopeSiteUnobserved
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, site: s}
            exp_annotations:
              summary: No agent hears the LAN at s.
              description: Any of its Devices may be down. Check the site's switch, its nodes and its uplink.
              runbook: docs/alerts.md#arpscopesiteunobserved

  - name: a leader that is out of step with the API server is no controller, and old CRDs are named
    interval: 1m
    input_series:
      - {series: 'arpscope_leader{pod="a"}', values: 1x20}
      - {series: 'arpscope_caches_synced{pod="a"}', values: 0x20}
      - {series: 'arpscope_outdated_crds{pod="a"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="ArpscopeControllerDown"}', value: 1}
          - {labels: '{alertname="ArpscopeOutdatedCrds"}', value: 1}

  - name: a silent cluster is named first, and its missing Device stays missing
    interval: 1m
    input_series:
      - {series: 'arpscope_leader{pod="a"}', values: 1x45}
      - {series: 'arpscope_hub_clusters{pod="c"}', values: 1x45}
      - {series: 'arpscope_cluster_silent{edge_cluster="shop", group="north"}', values: 0x9 1x14 0x20}
      - {series: 'arpscope_site_observed{edge_cluster="shop", site="s@shop"}', values: 1x9 0x14 1x20}
      - {series: 'arpscope_device_up{namespace="n", name="till", site="s@shop"}', values: 0x9 stale _x14 1x20}
      - {series: 'arpscope_device_unobserved{namespace="n", name="till", site="s@shop"}', values: _x10 1x14 stale}
    promql_expr_test:
      - expr: count by (alertname, edge_cluster) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples:
          - {labels: '{alertname="ArpscopeClusterSilent", edge_cluster="shop"}', value: 1}
          - {labels: '{alertname="ArpscopeDeviceMissing"}', value: 1}
      - expr: count by (alertname, edge_cluster) (ALERTS{alertstate="firing", edge_cluster!=""})
        eval_time: 28m
        exp_samples:
          - {labels: '{alertname="ArpscopeClusterSilent", edge_cluster="shop"}', value: 1}
          - {labels: '{alertname="ArpscopeSiteUnobserved", edge_cluster="shop"}', value: 1}
      - {expr: ALERTS, eval_time: 35m, exp_samples: []}

  - name: a hub that is down is named, and a console with no other clusters is no hub
    interval: 1m
    input_series:
      - {series: 'arpscope_leader{pod="a"}', values: 1x70}
      - {series: 'arpscope_hub_clusters{pod="c"}', values: 0x4 stale _x9 3x4 stale _x9 3x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 14m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 22m
        exp_samples: [{labels: '{alertname="ArpscopeHubDown"}', value: 1}]
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}
