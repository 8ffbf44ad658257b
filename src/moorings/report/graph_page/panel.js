// The lists and details beside the picture. Text only ever enters the page as text nodes.
"use strict";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

// A sample of a state's line.
function stroke(state, { colour, width, dashes }) {
  const shape = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const sample = shape("svg", { class: "stroke", viewBox: "0 0 32 12", "aria-hidden": true });
  const pen = { stroke: colour, "stroke-width": Math.max(1.5, width) };
  const isArrow = state === "one-way" || state.endsWith("-flow");
  const d = `M0 6H${isArrow ? 24 : 32}`;
  sample.append(shape("path", { d, ...pen, "stroke-dasharray": dashes.join(" ") || "none" }));
  if (isArrow) sample.append(shape("path", { d: "M22 0L32 6L22 12Z", fill: colour }));
  return sample;
}

class Panel {
  static PRESENCE = {
    absent: "There is no such VPC.",
    unknown: "It could not be looked up.",
    outside: "It is known only as the far end of a link, and was not looked at.",
    recorded: "It is shown as a stack recorded it, with only the tables that Moorings routed.",
  };

  constructor(container, looks, { choose, hover }) {
    Object.assign(this, { container, looks, choose, hover });
  }

  list(links, { errors, warnings, vpcs, isNarrowed }) {
    const [usual, others] = [true, false].map((wanted) =>
      links.filter(({ type, state }) => type === "link" && (state === this.looks.usual) === wanted),
    );
    this.fill(
      this.folded(errors, "error", !isNarrowed),
      this.folded(warnings, "warning", false),
      !links.length && element("p", {}, isNarrowed ? "Nothing matches." : "There is no link."),
      this.section(counted(vpcs.length, "VPC"), vpcs.map((vpc) => this.vpcRow(vpc))),
      this.flowSection(links),
      this.section(`${counted(others.length, "link")} to look at`, others.map((l) => this.linkRow(l))),
      this.section(counted(usual.length, `${this.looks.usual} link`), usual.map((l) => this.linkRow(l))),
    );
  }

  details(thing) {
    const back = element("button", { className: "jump back", onclick: () => this.choose() }, "← All links");
    const parts = { link: this.link, flow: this.flow, vpc: this.vpc, account: this.account }[thing.type];
    this.fill(back, element("h2", {}, thing.title), parts.call(this, thing));
  }

  link(link) {
    const { requester, accepter } = link;
    return [
      link.states.map((state) => element("p", {}, stroke(state, this.looks.states[state]), element("b", {}, state))),
      link.notes.map((note) => element("p", {}, this.prose(note))),
      link.drift.length > 0 && element("ul", {}, link.drift.map(({ text }) => element("li", {}, this.prose(text)))),
      link.errors.map((problem) => this.problem(problem, "error")),
      this.facts({
        Link: this.code(link.peering_id),
        "In AWS": link.status,
        Stack: link.stack,
        File: this.code(this.place(link)),
      }),
      this.side("Requester", requester, link.requester_routes),
      this.side("Accepter", accepter, link.accepter_routes),
    ];
  }

  flow({ state, flows, ends }) {
    const look = this.looks.states[state];
    return [
      element("p", {}, stroke(state, look), element("b", {}, look.meaning)),
      this.facts({ From: this.jump(ends[0]), To: this.jump(ends[1]) }),
      flows.map((flow) => [
        flows.length > 1 && element("h3", {}, flow.flow),
        element("p", {}, this.code(this.place(flow))),
        element("ul", {}, flow.reasons.map((reason) => element("li", {}, reason))),
      ]),
    ];
  }

  flowSection(links) {
    return this.section("Broken flows", links.filter(({ type }) => type === "flow").map((l) => this.linkRow(l)));
  }

  side(role, vpc, routes) {
    const tables = Object.entries(routes ?? {});
    const routed = tables.filter(([, destinations]) => destinations.length).length;
    const share = vpc.presence === "recorded" ? "" : `${routed} of `;
    const line = ([table, destinations]) =>
      element("li", {}, this.code(table), destinations.length ? ` → ${destinations.join(", ")}` : ": no route");
    return [
      element("h3", {}, `${role}: `, this.jump(vpc)),
      this.facts({
        ...this.vpcFacts(vpc),
        Routes: routes ? `in ${share}${counted(tables.length, "table")}` : "not seen",
      }),
      element("ul", {}, tables.map(line)),
    ];
  }

  vpc(vpc) {
    const links = vpc.links.filter(({ type }) => type === "link");
    return [
      element("p", {}, Panel.PRESENCE[vpc.presence]),
      this.facts({ Kind: vpc.kind, ...this.vpcFacts(vpc) }),
      this.flowSection(vpc.links),
      this.section(counted(links.length, "link"), links.map((link) => this.linkRow(link))),
      this.section("Route tables", vpc.route_tables.map((table) => element("p", {}, this.code(table)))),
    ];
  }

  account(account) {
    return [
      this.facts({ Id: this.code(account.account_id) }),
      this.section(counted(account.vpcs.length, "VPC"), account.vpcs.map((vpc) => this.vpcRow(vpc))),
    ];
  }

  vpcFacts(vpc) {
    const { name, account_id } = vpc.account;
    return {
      VPC: this.code(vpc.vpc_id),
      Ranges: vpc.cidrs.join(", "),
      Account: [this.jump(vpc.account), name && ` ${account_id}`],
      Region: vpc.region,
    };
  }

  linkRow(link) {
    const ends = link.ends.map(({ title }) => title).join(link.isArrow ? " → " : " – ");
    const sample = stroke(link.state, this.looks.states[link.state]);
    return this.row(link, [sample, link.title], `${link.states.join(", ")} · ${ends}`);
  }

  vpcRow(vpc) {
    return this.row(vpc, vpc.title, [...vpc.cidrs, vpc.account.title].join(" · "));
  }

  row(thing, title, remark) {
    const events = {
      onclick: () => this.choose(thing),
      onmouseenter: () => this.hover(thing),
      onmouseleave: () => this.hover(),
    };
    return element("button", { className: `row ${thing.type}`, ...events }, title, element("small", {}, remark));
  }

  jump(thing) {
    return element("button", { className: "jump", onclick: () => this.choose(thing) }, thing.title);
  }

  folded(problems, severity, open) {
    if (!problems.length) return null;
    const summary = element("summary", {}, counted(problems.length, severity));
    return element("details", { open }, summary, problems.map((p) => this.problem(p, severity)));
  }

  problem(problem, severity) {
    const remarks = [problem.remedy, this.place(problem)].filter(Boolean);
    return element(
      "div",
      { className: `problem ${severity}` },
      this.prose(problem.message),
      remarks.map((remark) => element("small", {}, this.prose(remark))),
    );
  }

  place({ file, line }) {
    return file && (line ? `${file}:${line}` : file);
  }

  section(heading, rows) {
    return rows.length > 0 && [element("h3", {}, heading), rows];
  }

  facts(facts) {
    const known = Object.entries(facts).filter(([, value]) => value);
    return element("dl", {}, known.map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
  }

  code(text) {
    return text && element("code", {}, text);
  }

  // Messages put commands and values between backticks.
  prose(text) {
    return text.split(/`([^`]*)`/).map((part, n) => (n % 2 ? this.code(part) : part));
  }

  fill(...parts) {
    this.container.replaceChildren(element("div", {}, parts));
    this.container.scrollTop = 0;
  }
}
