// Reads the document, and ties the search, the legend and clicks to the picture and the panel.
"use strict";

const byId = (id) => document.getElementById(id);
const topology = JSON.parse(byId("topology").textContent);
const { looks } = topology;

// Ids are numbered, so that no name ever reaches a selector.
const accounts = topology.accounts.map(({ id, name }, n) => ({
  type: "account",
  id: `a${n}`,
  title: looks.titles[n],
  name,
  account_id: id,
}));
const vpcs = topology.vpcs.map((vpc, n) => ({
  ...vpc,
  ...looks.vpcs[n],
  type: "vpc",
  id: `v${n}`,
  title: vpc.name,
  account: accounts.find(({ account_id }) => account_id === vpc.account_id),
}));
const vpcByKey = new Map(vpcs.map((vpc) => [vpc.key, vpc]));
const peerings = topology.links.map((link, n) => ({
  ...link,
  type: "link",
  id: `l${n}`,
  title: link.name,
  requester: vpcByKey.get(link.requester),
  accepter: vpcByKey.get(link.accepter),
  ends: looks.ends[n].map((key) => vpcByKey.get(key)),
  isArrow: link.states.includes("one-way"),
}));
const arrows = looks.arrows.map(({ ends, state, flows }, n) => ({
  type: "flow",
  id: `f${n}`,
  title: flows.length > 1 ? counted(flows.length, "flow") : flows[0].flow,
  name: flows.map(({ flow, file }) => `${flow} ${file}`).join(" "),
  state,
  states: [state],
  flows,
  ends: ends.map((key) => vpcByKey.get(key)),
  isArrow: true,
}));
// A broken flow is drawn, listed and searched as a link is.
const links = [...peerings, ...arrows].sort((a, b) => looks.ranks.indexOf(a.state) - looks.ranks.indexOf(b.state));
for (const vpc of vpcs) vpc.links = links.filter((link) => link.ends.includes(vpc));
for (const account of accounts) account.vpcs = vpcs.filter((vpc) => vpc.account === account);

const view = { states: new Set(), words: [], chosen: undefined };
const picture = new Picture(byId("picture"), looks);
const panel = new Panel(byId("panel"), looks, { choose, hover: stress });

function address(text) {
  const parts = /^(\d+)\.(\d+)\.(\d+)\.(\d+)$/.exec(text)?.slice(1).map(Number);
  return parts?.every((part) => part < 256) ? parts.reduce((sum, part) => sum * 256 + part) : NaN;
}

function holds(cidr, word) {
  const [first, bits] = cidr.split("/");
  const offset = address(word) - address(first);
  return offset >= 0 && offset < 2 ** (32 - bits);
}

const mentions = (texts, word) => texts.some((text) => text?.toLowerCase().includes(word));

function vpcMatches(vpc, word) {
  if (!Number.isNaN(address(word))) return vpc.cidrs.some((cidr) => holds(cidr, word));
  const { name, vpc_id, region, account_id, account, cidrs, route_tables } = vpc;
  return mentions([name, vpc_id, region, account_id, account.name, ...cidrs, ...route_tables], word);
}

function linkMatches(link, word) {
  const { name, peering_id, stack, file, states, ends } = link;
  return mentions([name, peering_id, stack, file, ...states], word) || ends.some((vpc) => vpcMatches(vpc, word));
}

const isShown = (link) => !view.states.size || link.states.some((state) => view.states.has(state));
const foundLinks = () => links.filter((link) => isShown(link) && view.words.every((w) => linkMatches(link, w)));

function foundVpcs() {
  if (!view.words.length) return [];
  return vpcs.filter((vpc) => vpc.links.some(isShown) && view.words.every((word) => vpcMatches(vpc, word)));
}

// What the pointer is on, else what was chosen, else what was searched for.
function stress(hovered) {
  const thing = hovered ?? view.chosen;
  if (thing) {
    const around = thing.links ?? thing.vpcs?.flatMap((vpc) => vpc.links) ?? [];
    picture.stress([thing, ...around.filter(isShown)], view.chosen);
  } else {
    picture.stress(view.words.length ? foundLinks() : null);
  }
}

function choose(thing) {
  view.chosen = thing;
  if (thing) {
    panel.details(thing);
  } else {
    const isNarrowed = view.words.length > 0 || view.states.size > 0;
    panel.list(foundLinks(), { ...topology, vpcs: foundVpcs(), isNarrowed });
  }
  stress();
  picture.reveal();
}

function search(text) {
  view.words = text.toLowerCase().split(/\s+/).filter(Boolean);
  choose();
  if (!view.words.length) picture.fit();
}

function legendButton([state, look]) {
  const number = links.filter((link) => link.states.includes(state)).length;
  if (!number) return null;
  const onclick = () => {
    if (!view.states.delete(state)) view.states.add(state);
    button.setAttribute("aria-pressed", view.states.has(state));
    picture.draw(links.filter(isShown));
    choose();
  };
  const title = `${look.meaning}. Click to show only the chosen states.`;
  const button = element("button", { title, onclick }, stroke(state, look), `${state} `, element("b", {}, number));
  button.setAttribute("aria-pressed", false);
  return button;
}

byId("totals").textContent = [
  `${counted(peerings.length, "link")}, ${counted(vpcs.length, "VPC")}, ${counted(accounts.length, "account")}`,
  arrows.length > 0 && counted(new Set(topology.broken_flows.map(({ flow }) => flow)).size, "broken flow"),
  topology.selection,
]
  .filter(Boolean)
  .join(" · ");
byId("caption").textContent = looks.caption.join(" ");
byId("legend").append(...Object.entries(looks.states).map(legendButton).filter(Boolean));
byId("search").oninput = ({ target }) => search(target.value);
byId("zoom-in").onclick = () => picture.zoomBy(1.3);
byId("zoom-out").onclick = () => picture.zoomBy(1 / 1.3);
byId("fit").onclick = () => picture.fit();
document.onkeydown = (event) => {
  const box = byId("search");
  if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.select();
  } else if (event.key === "Enter" && event.target === box) {
    byId("panel").querySelector(".row")?.click();
  } else if (event.key === "Escape") {
    event.preventDefault();
    if (view.chosen) choose();
    else search((box.value = ""));
  }
};
picture.on("tap", choose);
// An account covers much of the picture, which would flicker as the pointer crosses it.
picture.on("mouseover", (thing) => {
  byId("picture").style.cursor = thing ? "pointer" : "";
  byId("picture").title = thing?.title ?? "";
  if (thing?.type === "vpc" && !view.chosen) stress(thing);
});
picture.on("mouseout", (thing) => {
  byId("picture").style.cursor = byId("picture").title = "";
  if (thing?.type === "vpc") stress();
});
picture.draw(links);
choose();
