# Runbooks are in docs/alerts.md, a route for Alertmanager in alertmanager.yaml, and tests in tests/alerts.test.yaml.
#
# Only the leading controller exports the site, node and device series, and a hub's recording console those of
# other clusters. So in a failover they vanish, and come back from another pod.
# `max by` drops the pod's labels, and `last_over_time` bridges the
# gap, which would otherwise resolve every alert and restart its `for`. Keep each such `for` above 2m.
#
# No alert may resolve because we stopped seeing. So a rule about a LAN reads its own ALERTS series, and
# holds while the Site is not observed. Keep the order of the rules: some read the alerts above them.
groups:
  - name: arpscope
    rules:
      # Without a leader, the alerts about Sites, nodes and Devices can't fire. This one fires before they resolve,
      # and stands until whatever went wrong in the meantime has had time to fire.
      - alert: ArpscopeControllerDown
        expr: |
          absent(arpscope_leader == 1 unless arpscope_caches_synced == 0)
          or (
            max(ALERTS{alertname="ArpscopeControllerDown", alertstate="firing"})
            and max_over_time(absent(arpscope_leader == 1 unless arpscope_caches_synced == 0)[750s:30s])
          )
        for: 90s
        labels:
          severity: critical
        annotations:
          summary: No arpscope controller is running.
          description: Sites, Devices and nodes keep the status that they had, and no alert about them can fire.
          runbook: docs/alerts.md#arpscopecontrollerdown

      # The same, for a hub and the other clusters. It stands for a day, or until a console is back.
      - alert: ArpscopeHubDown
        expr: |
          max(last_over_time(arpscope_hub_clusters[1d])) > 0 unless on () arpscope_hub_clusters
          or (
            max(ALERTS{alertname="ArpscopeHubDown", alertstate="firing"})
            and max_over_time(absent(arpscope_hub_clusters)[750s:30s])
            and max(last_over_time(arpscope_hub_clusters[1d])) > 0
          )
        for: 90s
        labels:
          severity: critical
        annotations:
          summary: No arpscope console speaks for the other clusters.
          description: It is not running, or can't use its database. No alert about those clusters can fire.
          runbook: docs/alerts.md#arpscopehubdown

      # It fires before ArpscopeSiteUnobserved, which it inhibits, and outlasts it.
      - alert: ArpscopeClusterSilent
        expr: |
          max by (edge_cluster, group) (last_over_time(arpscope_cluster_silent[2m])) == 1
          or (
            max by (edge_cluster, group) (ALERTS{alertname="ArpscopeClusterSilent", alertstate="firing"})
            and on (edge_cluster, group) max_over_time(arpscope_cluster_silent[330s]) == 1
          )
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The cluster {{ $labels.edge_cluster }} is silent.
          description: Nothing is known of its Sites. Check its uplink, its power and its relay.
          runbook: docs/alerts.md#arpscopeclustersilent

      # It outlasts ArpscopeDevicesUnobserved, which it inhibits.
      - alert: ArpscopeSiteUnobserved
        expr: |
          max by (site, edge_cluster) (last_over_time(arpscope_site_observed[2m])) == 0
          or (
            max by (site, edge_cluster) (ALERTS{alertname="ArpscopeSiteUnobserved", alertstate="firing"})
            and on (site) min_over_time(arpscope_site_observed[270s]) == 0
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No agent hears the LAN at {{ $labels.site }}.
          description: Any of its Devices may be down. Check the site's switch, its nodes and its uplink.
          runbook: docs/alerts.md#arpscopesiteunobserved

      - alert: ArpscopeSiteUnreachable
        expr: max by (site) (last_over_time(arpscope_site_unreachable[2m])) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Every node at {{ $labels.site }} is unreachable.
          description: Nothing is known of its LAN. Check the site's uplink and power.
          runbook: docs/alerts.md#arpscopesiteunreachable

      # An agent speaks for itself where no Site does.
      - alert: ArpscopeAddressConflict
        expr: |
          max by (site) (last_over_time(arpscope_site_devices{state="Conflict"}[2m])) > 0
          or (
            max by (node, instance) (last_over_time(arpscope_devices{state="Conflict"}[2m])) > 0
            unless on (node) last_over_time(arpscope_node_liveness{site!=""}[2m])
          )
          or (
            max by (site) (ALERTS{alertname="ArpscopeAddressConflict", alertstate="firing"})
            and on (site) last_over_time(arpscope_site_observed[2m]) == 0
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Several machines claim one address at {{ or $labels.site $labels.node $labels.instance }}.
          description: "Addresses in conflict: {{ $value }}. Traffic for them may reach the wrong machine."
          runbook: docs/alerts.md#arpscopeaddressconflict

      # A Site's faults outlast its reports, so this holds while nobody can see the Site.
      - alert: ArpscopeLanFault
        expr: |
          max by (site, kind) (last_over_time(arpscope_site_faults[2m])) > 0
          or (
            max by (node, instance, kind) (last_over_time(arpscope_lan_faults[2m])) > 0
            unless on (node) last_over_time(arpscope_node_liveness{site!=""}[2m])
          )
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The LAN at {{ or $labels.site $labels.node $labels.instance }} has the fault {{ $labels.kind }}.
          description: Run `kubectl arpscope doctor`, or open the Site's page, to see the machine and what to do.
          runbook: docs/alerts.md#arpscopelanfault

      # Once a Device is missing, the alert holds until the Device is heard, even if nobody can see it any more. Without
      # the controller's --machine-metrics it fires with no owner or location.
      - alert: ArpscopeDeviceMissing
        expr: |
          (
            max by (site, namespace, name, display_name, owner, location) (ALERTS{alertname="ArpscopeDeviceMissing"})
            and on (site, namespace, name) (arpscope_device_up == 0 or arpscope_device_unobserved)
          )
          or (
            max by (site, namespace, name, display_name, owner, location) (ALERTS{alertname="ArpscopeDeviceMissing"})
            and on () absent(arpscope_leader == 1 unless arpscope_caches_synced == 0)
            unless on (site, namespace, name) arpscope_device_up
          )
          or on (site, namespace, name) (
            (
              max by (site, namespace, name, display_name, owner, location) (last_over_time(arpscope_missing_device[2m]))
              or on (site, namespace, name) max by (site, namespace, name) (last_over_time(arpscope_device_up[2m]))
            )
            and on (site, namespace, name) max by (site, namespace, name) (last_over_time(arpscope_device_up[2m])) == 0
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Device {{ $labels.namespace }}/{{ $labels.name }}{{ with $labels.display_name }} ({{ . }}){{ end }} is missing at {{ $labels.site }}.
          description: >-
            It is declared, but does not answer ARP. Check its power and its cable.
            {{- with printf "topk(1, arpscope_missing_device_port{site=%q, namespace=%q, name=%q})" $labels.site $labels.namespace $labels.name | query }} It was on the switch {{ (first .).Labels.switch }}, port {{ (first .).Labels.port }}.{{ end }}
            {{- with $labels.location }} Location: {{ . }}.{{ end }}
            {{- with $labels.owner }} Owner: {{ . }}.{{ end }}
          runbook: docs/alerts.md#arpscopedevicemissing

      # A restarted agent lists what it last heard for another 2.5 minutes, so a Device still counts for 3 after it seems
      # to be back. It therefore takes 5 minutes unobserved to fire. It holds until each Device that turned out to be
      # missing has its own alert.
      - alert: ArpscopeDevicesUnobserved
        expr: |
          count by (site) (max by (site, namespace, name) (last_over_time(arpscope_device_unobserved[3m])))
          or (
            max by (site) (ALERTS{alertname="ArpscopeDevicesUnobserved"})
            and on (site) (
              last_over_time(arpscope_device_up[2m]) == 0
              unless on (site, namespace, name) ALERTS{alertname="ArpscopeDeviceMissing", alertstate="firing"}
            )
          )
        for: 8m
        labels:
          severity: warning
        annotations:
          summary: Required Devices at {{ $labels.site }} can't be observed.
          description: No agent can tell whether they answer, so they may be down.
          runbook: docs/alerts.md#arpscopedevicesunobserved

      # Until a Site declares a Device, everything on its LAN is unknown and none of it is news.
      - alert: ArpscopeUnknownMachine
        expr: |
          max by (site, ip, mac, vendor, name, type) (last_over_time(arpscope_unknown_machine[2m]))
          and on (site) last_over_time(arpscope_device_up[2m])
          or (
            max by (site, ip, mac, vendor, name, type) (ALERTS{alertname="ArpscopeUnknownMachine", alertstate="firing"})
            and on (site) last_over_time(arpscope_site_observed[2m]) == 0
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An undeclared machine is at {{ $labels.ip }} at {{ $labels.site }}.
          description: >-
            MAC: {{ $labels.mac }}.
            {{- with printf "topk(1, arpscope_machine_port{site=%q, mac=%q})" $labels.site $labels.mac | query }} It is on the switch {{ (first .).Labels.switch }}, port {{ (first .).Labels.port }}.{{ end }}
            {{- with $labels.vendor }} Vendor: {{ . }}.{{ end }}
            {{- with $labels.name }} Name: {{ . }}.{{ end }}
            {{- with $labels.type }} Type: {{ . }}.{{ end }}
          runbook: docs/alerts.md#arpscopeunknownmachine

      - alert: ArpscopeSwitchUnread
        expr: max by (site, switch) (last_over_time(arpscope_switch_ready[2m])) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The switch {{ $labels.switch }} at {{ $labels.site }} is not being read.
          description: It is down, or its poller can't read it in full. Its machines keep the ports that they last had.
          runbook: docs/alerts.md#arpscopeswitchunread

      - alert: ArpscopeStrayMachine
        expr: |
          max by (site, ip, mac, vendor, name, type) (last_over_time(arpscope_stray_machine[2m]))
          or (
            max by (site, ip, mac, vendor, name, type) (ALERTS{alertname="ArpscopeStrayMachine", alertstate="firing"})
            and on (site) last_over_time(arpscope_site_observed[2m]) == 0
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A machine at {{ $labels.site }} {{ with $labels.ip }}has {{ . }}, outside the LAN's addresses{{ else }}gets no address{{ end }}.
          description: >-
            MAC: {{ $labels.mac }}.
            {{- with printf "topk(1, arpscope_machine_port{site=%q, mac=%q})" $labels.site $labels.mac | query }} It is on the switch {{ (first .).Labels.switch }}, port {{ (first .).Labels.port }}.{{ end }}
            {{- with $labels.vendor }} Vendor: {{ . }}.{{ end }}
            {{- with $labels.name }} Name: {{ . }}.{{ end }}
            {{- with $labels.type }} Type: {{ . }}.{{ end }}
          runbook: docs/alerts.md#arpscopestraymachine

      # The count, which has no bound and needs no --machine-metrics.
      - alert: ArpscopeUnknownDevice
        expr: |
          max by (site) (last_over_time(arpscope_site_unknown_devices[2m])) > 0
          and on (site) last_over_time(arpscope_device_up[2m])
          or (
            max by (site) (ALERTS{alertname="ArpscopeUnknownDevice", alertstate="firing"})
            and on (site) last_over_time(arpscope_site_observed[2m]) == 0
          )
        for: 15m
        labels:
          severity: info
        annotations:
          summary: An undeclared machine is on the LAN at {{ $labels.site }}.
          description: "Machines that answer and are no node, pod or declared Device: {{ $value }}."
          runbook: docs/alerts.md#arpscopeunknowndevice

      # Long enough for an upgrade to pull the image over a slow uplink.
      - alert: ArpscopeAgentDown
        expr: max by (site, node) (last_over_time(arpscope_node_liveness{state="AgentDown"}[2m])) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The arpscope agent on {{ $labels.node }} is down.
          description: The node is reachable, but its report of the LAN is no longer current.
          runbook: docs/alerts.md#arpscopeagentdown

      - alert: ArpscopeNodeUnreachableOnLan
        expr: max by (site, node) (last_over_time(arpscope_node_on_lan[2m])) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Node {{ $labels.node }} is unreachable, but still on the LAN at {{ $labels.site }}.
          description: It answers its peers' ARP, so it has power and a link. Its pods may still be running.
          runbook: docs/alerts.md#arpscopenodeunreachableonlan

      # Retries make up for most loss, so this waits for the agent to say that they didn't.
      # 20m is four sweeps at the default interval.
      - alert: ArpscopeLossySweep
        expr: |
          max by (node, instance, interface) (last_over_time(arpscope_sweep_loss_ratio[2m]))
          and max by (node, instance, interface) (last_over_time(arpscope_sweep_complete[2m])) == 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: Sweeps of {{ $labels.interface }} on {{ or $labels.node $labels.instance }} may be missing devices.
          description: The last sweep was incomplete, with {{ $value | humanizePercentage }} measured loss.
          runbook: docs/alerts.md#arpscopelossysweep

      - alert: ArpscopeRolloutHalted
        expr: max by (site) (last_over_time(arpscope_site_rollout_halted[2m])) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The rollout of scan settings {{ with $labels.site }}at {{ . }}{{ else }}to the nodes that have no Site{{ end }} has halted.
          description: A canary failed. The other nodes keep the last good settings until someone acts.
          runbook: docs/alerts.md#arpscoperollouthalted

      - alert: ArpscopeUnreadableObject
        expr: max by (kind) (last_over_time(arpscope_unreadable_objects[2m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The arpscope controller can't read every {{ $labels.kind }}.
          description: "Objects that it can't decode, and leaves as they are: {{ $value }}."
          runbook: docs/alerts.md#arpscopeunreadableobject

      - alert: ArpscopeOutdatedCrds
        expr: max(last_over_time(arpscope_outdated_crds[2m])) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The arpscope CRDs are older than its controller.
          description: The API server drops the fields that they lack, and says nothing.
          runbook: docs/alerts.md#arpscopeoutdatedcrds

      # A point-to-point subnet (/30 or smaller) is full by design.
      - alert: ArpscopeSubnetNearlyFull
        expr: |
          max by (site, subnet) (last_over_time(arpscope_site_subnet_used_addresses[2m]))
          / (max by (site, subnet) (last_over_time(arpscope_site_subnet_addresses[2m])) > 2)
          > 0.9
          or (
            max by (site, subnet) (ALERTS{alertname="ArpscopeSubnetNearlyFull", alertstate="firing"})
            and on (site) last_over_time(arpscope_site_observed[2m]) == 0
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Subnet {{ $labels.subnet }} at {{ $labels.site }} is nearly full.
          description: "{{ $value | humanizePercentage }} of its usable addresses are taken."
          runbook: docs/alerts.md#arpscopesubnetnearlyfull

      # A console that is not running has no series, so the controller says whether there should be one.
      - alert: ArpscopeReceiverFailing
        expr: max(arpscope_console_failing_receivers + arpscope_console_notify_file_refused) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Messages about incidents are not reaching a receiver.
          description: A receiver refuses them or can't be reached, or the file of receivers has a mistake. The console's Incidents page says which.
          runbook: docs/alerts.md#arpscopereceiverfailing
      - alert: ArpscopeHistoryNotRecorded
        expr: |
          max(arpscope_console_recording * arpscope_console_database_up) == 0
          or (
            (max(last_over_time(arpscope_console_expected[2m])) == 1 or max(ALERTS{alertname="ArpscopeHistoryNotRecorded"}) and absent(arpscope_leader))
            unless on () arpscope_console_recording
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The arpscope console is not recording history.
          description: It is not running, or can't use its database or the API server. Changes will be lost if this lasts.
          runbook: docs/alerts.md#arpscopehistorynotrecorded
