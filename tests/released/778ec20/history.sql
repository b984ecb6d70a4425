--
-- PostgreSQL database dump
--

\restrict OAxpnp2hZe86shTVbfM8bp0u1hrQ0WQHSjLK8AymfX3CUiTvF4uJc7osKzfxNP4

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: _sqlx_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);


--
-- Name: alive; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alive (
    id bigint NOT NULL,
    at bigint NOT NULL
);


--
-- Name: changes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.changes (
    id bigint NOT NULL,
    at bigint NOT NULL,
    site text NOT NULL,
    kind text NOT NULL,
    mac text,
    ip text,
    other_mac text,
    other_ip text,
    since bigint,
    old text,
    new text
);


--
-- Name: cursors; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.cursors (
    name text NOT NULL,
    record text NOT NULL
);


--
-- Name: gaps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.gaps (
    site text NOT NULL,
    mac text NOT NULL,
    since bigint NOT NULL,
    until bigint NOT NULL
);


--
-- Name: holdings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.holdings (
    site text NOT NULL,
    mac text NOT NULL,
    ip text NOT NULL,
    since bigint NOT NULL,
    until bigint
);


--
-- Name: links; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.links (
    site text NOT NULL,
    mac text NOT NULL,
    device text NOT NULL,
    since bigint NOT NULL,
    until bigint
);


--
-- Name: machines; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.machines (
    site text NOT NULL,
    mac text NOT NULL,
    record text NOT NULL,
    title text,
    words text NOT NULL,
    state text NOT NULL,
    type text NOT NULL,
    is_listed bigint NOT NULL,
    is_guest bigint NOT NULL,
    last_heard bigint,
    unobserved_since bigint
);


--
-- Name: outages; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.outages (
    site text NOT NULL,
    mac text NOT NULL,
    since bigint NOT NULL,
    until bigint
);


--
-- Name: sessions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sessions (
    id text NOT NULL,
    owner text NOT NULL,
    credential text NOT NULL,
    expires bigint NOT NULL
);


--
-- Name: sites; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sites (
    name text NOT NULL,
    record text NOT NULL
);


--
-- Data for Name: _sqlx_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	history	2026-12-30 01:01:59.311046+00	t	\\xb2bb02bc7419e1e3f77d60eee31f2495132a94cb9940712e9f9f4a20fd5571d7c01897f4746a77ae4c0940592eae3d37	33560039
\.


--
-- Data for Name: alive; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.alive (id, at) FROM stdin;
1	1798592519
\.


--
-- Data for Name: changes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.changes (id, at, site, kind, mac, ip, other_mac, other_ip, since, old, new) FROM stdin;
1	1798592521	store	DeviceDiscovered	00:1b:21:00:00:11	198.18.0.11	\N	\N	\N	\N	\N
2	1798592521	store	DeviceDiscovered	00:40:8c:00:10:05	198.18.1.5	\N	\N	\N	\N	\N
3	1798592521	store	DeviceDiscovered	00:1b:21:00:00:12	198.18.0.12	\N	\N	\N	\N	\N
4	1798592521	store	DeviceDiscovered	00:1b:21:00:02:02	198.18.2.2	\N	\N	\N	\N	\N
5	1798592521	store	DeviceDiscovered	00:40:8c:00:00:20	198.18.0.20	\N	\N	\N	\N	\N
6	1798592521	store	DeviceDiscovered	00:40:8c:00:00:50	198.18.0.50	\N	\N	\N	\N	\N
7	1798592521	store	DeviceDiscovered	00:40:8c:00:00:51	198.18.0.51	\N	\N	\N	\N	\N
8	1798592521	store	DeviceDiscovered	da:a1:19:00:01:40	198.18.0.140	\N	\N	\N	\N	\N
9	1798592524	store	StrayDiscovered	00:1b:21:00:00:12	198.18.0.12	\N	\N	\N	\N	\N
10	1798592524	store	StrayDiscovered	00:1b:21:00:00:11	198.18.0.11	\N	\N	\N	\N	\N
11	1798592524	store	DeviceDiscovered	00:40:8c:00:00:99	198.18.0.20	\N	\N	\N	\N	\N
12	1798592527	store	AddressConflict	00:40:8c:00:00:20	198.18.0.20	00:40:8c:00:00:99	\N	\N	\N	\N
13	1798592530	store	DeviceOffline	00:40:8c:00:00:50	198.18.0.50	\N	\N	1798592527	\N	\N
14	1798592531	store	DeviceOnline	00:40:8c:00:00:50	198.18.0.50	\N	\N	1798592527	\N	\N
15	1798592548	store	Unobserved	\N	\N	\N	\N	1798592531	\N	\N
16	1798592552	store	DeviceOffline	00:40:8c:00:00:51	198.18.0.51	\N	\N	1798592548	\N	\N
\.


--
-- Data for Name: cursors; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.cursors (name, record) FROM stdin;
arpscope/plant	{"position":{"number":"000001","at":1798592521},"site":"store","began":1798592521,"blinds":[],"lapse":[-9223372036854775808,null]}
store-1	{"position":{"number":"000009","at":1798592552},"site":"store","began":1798592521,"blinds":[{"start":1798592531,"end":1798592548}],"lapse":[-9223372036854775808,null]}
store-2	{"position":{"number":"000009","at":1798592552},"site":"store","began":1798592521,"blinds":[{"start":1798592531,"end":1798592548}],"lapse":[-9223372036854775808,null]}
\.


--
-- Data for Name: gaps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.gaps (site, mac, since, until) FROM stdin;
store	00:1b:21:00:00:11	1798592531	1798592548
store	00:1b:21:00:00:12	1798592531	1798592548
store	00:40:8c:00:00:20	1798592531	1798592548
store	00:40:8c:00:00:50	1798592531	1798592548
store	00:40:8c:00:00:51	1798592531	1798592548
store	00:40:8c:00:00:99	1798592531	1798592548
store	00:40:8c:00:10:05	1798592531	1798592548
store	da:a1:19:00:01:40	1798592531	1798592548
\.


--
-- Data for Name: holdings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.holdings (site, mac, ip, since, until) FROM stdin;
store	00:1b:21:00:00:11	198.18.0.11	1798592521	\N
store	00:40:8c:00:10:05	198.18.1.5	1798592521	\N
store	00:1b:21:00:00:12	198.18.0.12	1798592521	\N
store	00:1b:21:00:02:02	198.18.2.2	1798592521	\N
store	00:40:8c:00:00:20	198.18.0.20	1798592521	\N
store	da:a1:19:00:01:40	198.18.0.140	1798592521	\N
store	00:40:8c:00:00:99	198.18.0.20	1798592524	\N
store	00:40:8c:00:00:50	198.18.0.50	1798592521	1798592527
store	00:40:8c:00:00:50	198.18.0.50	1798592531	\N
store	00:40:8c:00:00:51	198.18.0.51	1798592521	1798592548
\.


--
-- Data for Name: links; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.links (site, mac, device, since, until) FROM stdin;
store	00:40:8c:00:00:50	arpscope/door	1798592519	\N
store	00:40:8c:00:00:51	arpscope/yard	1798592519	\N
\.


--
-- Data for Name: machines; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.machines (site, mac, record, title, words, state, type, is_listed, is_guest, last_heard, unobserved_since) FROM stdin;
store	00:1b:21:00:02:02	{"profile":{"addresses":["198.18.2.2"],"state":"Unknown","role":"pod","knownAs":"arpscope/plant","name":null,"type":null,"vendor":"Intel Corporate","model":null,"serial":null,"firmware":null,"sources":"","device":null},"firstSeen":1798592521,"absentSince":null,"gap":{"since":1798592521,"awaited":["arpscope/plant"]},"isListed":true,"held":{"198.18.2.2":1798592521},"released":{},"took":null,"stray":[false,0],"renamed":null,"updated":null,"formerNames":[],"link":null,"wasDeclared":false}	arpscope/plant	 001b21000202 198.18.2.2 arpscopeplant intelcorporate 	Unknown		1	0	1798592521	1798592521
store	00:1b:21:00:00:11	{"profile":{"addresses":["198.18.0.11"],"state":"Online","role":"node","knownAs":"store-1","name":null,"type":null,"vendor":"Intel Corporate","model":null,"serial":null,"firmware":null,"sources":"","device":null},"firstSeen":1798592521,"absentSince":null,"gap":null,"isListed":true,"held":{"198.18.0.11":1798592521},"released":{},"took":null,"stray":[false,1798592524],"renamed":null,"updated":null,"formerNames":[],"link":null,"wasDeclared":false}	store-1	 001b21000011 198.18.0.11 intelcorporate store1 	Online		1	0	\N	\N
store	00:1b:21:00:00:12	{"profile":{"addresses":["198.18.0.12"],"state":"Online","role":"node","knownAs":"store-2","name":null,"type":null,"vendor":"Intel Corporate","model":null,"serial":null,"firmware":null,"sources":"","device":null},"firstSeen":1798592521,"absentSince":null,"gap":null,"isListed":true,"held":{"198.18.0.12":1798592521},"released":{},"took":null,"stray":[false,1798592524],"renamed":null,"updated":null,"formerNames":[],"link":null,"wasDeclared":false}	store-2	 001b21000012 198.18.0.12 intelcorporate store2 	Online		1	0	\N	\N
store	00:40:8c:00:00:20	{"profile":{"addresses":["198.18.0.20"],"state":"Conflict","role":"unknown","knownAs":null,"name":null,"type":null,"vendor":"Axis Communications AB","model":null,"serial":null,"firmware":null,"sources":"","device":null},"firstSeen":1798592521,"absentSince":null,"gap":null,"isListed":true,"held":{"198.18.0.20":1798592521},"released":{},"took":null,"stray":[false,0],"renamed":null,"updated":null,"formerNames":[],"link":null,"wasDeclared":false}	\N	 00408c000020 198.18.0.20 axiscommunicationsab 	Conflict		1	0	\N	\N
store	00:40:8c:00:00:50	{"profile":{"addresses":["198.18.0.50"],"state":"Online","role":"device","knownAs":null,"name":null,"type":null,"vendor":"Axis Communications AB","model":null,"serial":null,"firmware":null,"sources":"","device":{"namespace":"arpscope","name":"door","displayName":"","owner":"","location":"","assetTag":"","serial":"","presence":"Required"}},"firstSeen":1798592521,"absentSince":null,"gap":null,"isListed":true,"held":{"198.18.0.50":1798592531},"released":{},"took":null,"stray":[false,0],"renamed":null,"updated":null,"formerNames":[],"link":["arpscope/door",1798592519],"wasDeclared":true}	door	 00408c000050 198.18.0.50 axiscommunicationsab door 	Online		1	0	\N	\N
store	00:40:8c:00:00:99	{"profile":{"addresses":["198.18.0.20"],"state":"Conflict","role":"unknown","knownAs":null,"name":null,"type":null,"vendor":"Axis Communications AB","model":null,"serial":null,"firmware":null,"sources":"","device":null},"firstSeen":1798592524,"absentSince":null,"gap":null,"isListed":true,"held":{"198.18.0.20":1798592524},"released":{},"took":null,"stray":[false,0],"renamed":null,"updated":null,"formerNames":[],"link":null,"wasDeclared":false}	\N	 00408c000099 198.18.0.20 axiscommunicationsab 	Conflict		1	0	\N	\N
store	00:40:8c:00:10:05	{"profile":{"addresses":["198.18.1.5"],"state":"Online","role":"unknown","knownAs":null,"name":null,"type":null,"vendor":"Axis Communications AB","model":null,"serial":null,"firmware":null,"sources":"","device":null},"firstSeen":1798592521,"absentSince":null,"gap":null,"isListed":true,"held":{"198.18.1.5":1798592521},"released":{},"took":null,"stray":[false,0],"renamed":null,"updated":null,"formerNames":[],"link":null,"wasDeclared":false}	\N	 00408c001005 198.18.1.5 axiscommunicationsab 	Online		1	0	\N	\N
store	da:a1:19:00:01:40	{"profile":{"addresses":["198.18.0.140"],"state":"Online","role":"unknown","knownAs":null,"name":null,"type":null,"vendor":null,"model":null,"serial":null,"firmware":null,"sources":"","device":null},"firstSeen":1798592521,"absentSince":null,"gap":null,"isListed":true,"held":{"198.18.0.140":1798592521},"released":{},"took":null,"stray":[false,0],"renamed":null,"updated":null,"formerNames":[],"link":null,"wasDeclared":false}	\N	 daa119000140 198.18.0.140 	Online		1	0	\N	\N
store	00:40:8c:00:00:51	{"profile":{"addresses":["198.18.0.51"],"state":"Offline","role":"device","knownAs":null,"name":null,"type":null,"vendor":"Axis Communications AB","model":null,"serial":null,"firmware":null,"sources":"","device":{"namespace":"arpscope","name":"yard","displayName":"","owner":"","location":"","assetTag":"","serial":"","presence":"Required"}},"firstSeen":1798592521,"absentSince":1798592548,"gap":null,"isListed":true,"held":{},"released":{"198.18.0.51":1798592552},"took":null,"stray":[false,0],"renamed":null,"updated":null,"formerNames":[],"link":["arpscope/yard",1798592519],"wasDeclared":true}	yard	 00408c000051 198.18.0.51 axiscommunicationsab yard 	Offline		1	0	1798592548	\N
\.


--
-- Data for Name: outages; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.outages (site, mac, since, until) FROM stdin;
store	00:40:8c:00:00:50	1798592527	1798592531
store	00:40:8c:00:00:51	1798592548	\N
\.


--
-- Data for Name: sessions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sessions (id, owner, credential, expires) FROM stdin;
\.


--
-- Data for Name: sites; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sites (name, record) FROM stdin;
store	{"conflicts":{"198.18.0.20":{"isOpen":true,"at":1798592527,"macs":["00:40:8c:00:00:20","00:40:8c:00:00:99"]}},"unobservedUntil":1798592548,"disputedSince":null}
\.


--
-- Name: _sqlx_migrations _sqlx_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);


--
-- Name: alive alive_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alive
    ADD CONSTRAINT alive_pkey PRIMARY KEY (id);


--
-- Name: changes changes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);


--
-- Name: cursors cursors_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (name);


--
-- Name: gaps gaps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.gaps
    ADD CONSTRAINT gaps_pkey PRIMARY KEY (mac, site, since);


--
-- Name: holdings holdings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.holdings
    ADD CONSTRAINT holdings_pkey PRIMARY KEY (mac, site, ip, since);


--
-- Name: links links_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (mac, site, device, since);


--
-- Name: machines machines_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.machines
    ADD CONSTRAINT machines_pkey PRIMARY KEY (site, mac);


--
-- Name: outages outages_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outages
    ADD CONSTRAINT outages_pkey PRIMARY KEY (mac, site, since);


--
-- Name: sessions sessions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);


--
-- Name: sites sites_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sites
    ADD CONSTRAINT sites_pkey PRIMARY KEY (name);


--
-- Name: changes_by_ip; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX changes_by_ip ON public.changes USING btree (ip, site, at);


--
-- Name: changes_by_kind; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX changes_by_kind ON public.changes USING btree (kind, at);


--
-- Name: changes_by_mac; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX changes_by_mac ON public.changes USING btree (mac, site, at);


--
-- Name: changes_by_other_ip; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX changes_by_other_ip ON public.changes USING btree (other_ip, site, at) WHERE (other_ip IS NOT NULL);


--
-- Name: changes_by_other_mac; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX changes_by_other_mac ON public.changes USING btree (other_mac, site, at) WHERE (other_mac IS NOT NULL);


--
-- Name: changes_by_site; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX changes_by_site ON public.changes USING btree (site, at);


--
-- Name: changes_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX changes_by_time ON public.changes USING btree (at);


--
-- Name: gaps_by_site; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX gaps_by_site ON public.gaps USING btree (site, since);


--
-- Name: gaps_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX gaps_by_time ON public.gaps USING btree (since);


--
-- Name: holdings_by_ip; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX holdings_by_ip ON public.holdings USING btree (ip, site, since);


--
-- Name: holdings_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX holdings_by_time ON public.holdings USING btree (since);


--
-- Name: links_by_device; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX links_by_device ON public.links USING btree (device, site);


--
-- Name: machines_by_mac; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX machines_by_mac ON public.machines USING btree (mac);


--
-- Name: machines_guests; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX machines_guests ON public.machines USING btree (site, mac) WHERE (is_guest = 1);


--
-- Name: machines_listed; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX machines_listed ON public.machines USING btree (is_listed, site, last_heard);


--
-- Name: machines_unobserved; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX machines_unobserved ON public.machines USING btree (site, mac) WHERE (unobserved_since IS NOT NULL);


--
-- Name: outages_by_site; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outages_by_site ON public.outages USING btree (site, since);


--
-- Name: outages_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outages_by_time ON public.outages USING btree (since);


--
-- Name: sessions_by_owner; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_by_owner ON public.sessions USING btree (owner, expires);


--
-- PostgreSQL database dump complete
--

\unrestrict OAxpnp2hZe86shTVbfM8bp0u1hrQ0WQHSjLK8AymfX3CUiTvF4uJc7osKzfxNP4

