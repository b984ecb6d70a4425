# A route and inhibitions for arpscope's alerts, so that one cause makes one message. Give the receivers their
# addresses, or copy the route and the rules into your own configuration. Check it with `amtool check-config`.
route:
  receiver: arpscope-ticket
  routes:
    - matchers: ['alertname=~"Arpscope.+"']
      # Twelve missing tills at one Site are one message.
      group_by: [alertname, site]
      # Long enough for the alert that names the cause to arrive.
      group_wait: 1m
      routes:
        - {matchers: ['severity="critical"'], receiver: arpscope-page}
        - {matchers: ['severity="info"'], receiver: arpscope-ticket, repeat_interval: 24h}

receivers:
  - name: arpscope-page
  - name: arpscope-ticket

inhibit_rules:
  # The hub hears nothing from the cluster, whatever its LANs are doing.
  - source_matchers: ['alertname="ArpscopeClusterSilent"']
    target_matchers: ['alertname="ArpscopeSiteUnobserved"']
    equal: [edge_cluster]
  # The uplink or the power is the cause, and not the LAN.
  - source_matchers: ['alertname="ArpscopeSiteUnreachable"']
    target_matchers: ['alertname=~"Arpscope(SiteUnobserved|RolloutHalted)"']
    equal: [site]
  # The agents have stopped probing because of the loop.
  - source_matchers: ['alertname="ArpscopeLanFault"', 'kind="Loop"']
    target_matchers: ['alertname="ArpscopeSiteUnobserved"']
    equal: [site]
  # Nothing is known of this LAN, so what was last seen on it can wait.
  - source_matchers: ['alertname=~"ArpscopeSite(Unreachable|Unobserved)"']
    target_matchers:
      - 'alertname=~"Arpscope(DevicesUnobserved|DeviceMissing|AgentDown|UnknownMachine|UnknownDevice|StrayMachine|SubnetNearlyFull|SwitchUnread)"'
    equal: [site]
  # Each machine has an alert of its own.
  - source_matchers: ['alertname="ArpscopeUnknownMachine"']
    target_matchers: ['alertname="ArpscopeUnknownDevice"']
    equal: [site]
