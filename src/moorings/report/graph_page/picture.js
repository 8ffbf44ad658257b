// The drawing, with Cytoscape. It is told what to show and what to stress, and knows no more.
"use strict";

class Picture {
  static FONT = { family: "Helvetica, Arial, sans-serif", size: 14, label: 12 };
  static LONGEST_NAME = 28;
  static HUB = 6;
  // A state that most links are in, as before `adopt`, would bury the picture in labels.
  static MOST_LABELS_OF_A_STATE = 15;
  // A third line in each box would make a large picture too small to read.
  static MOST_VPCS_WITH_REGIONS = 40;

  constructor(container, looks) {
    this.looks = looks;
    this.ruler = document.createElement("canvas").getContext("2d");
    this.cy = cytoscape({
      container,
      style: this.style(),
      minZoom: 0.05,
      maxZoom: 3,
      autounselectify: true,
      autoungrabify: true,
      boxSelectionEnabled: false,
    });
  }

  // Lays out these links afresh, with their VPCs and accounts.
  draw(links) {
    const vpcs = [...new Set(links.flatMap((link) => link.ends))];
    const accounts = [...new Set(vpcs.map((vpc) => vpc.account))];
    const regions = new Set(vpcs.map((vpc) => vpc.region).filter(Boolean));
    this.showsRegions = regions.size > 1 && vpcs.length <= Picture.MOST_VPCS_WITH_REGIONS;
    const cell = this.cellFor(vpcs, accounts);
    const centres = Layout.place(
      accounts.map((account) => vpcs.filter((vpc) => vpc.account === account).map((vpc) => vpc.id)),
      links.map((link) => link.ends.map((vpc) => vpc.id)),
      cell,
    );
    const boxes = new Map(vpcs.map((vpc) => [vpc, { ...centres.get(vpc.id), ...cell }]));
    // A flow inside one VPC is a loop, which Cytoscape shapes by itself.
    const between = links.filter(({ ends }) => ends[0] !== ends[1]);
    const bends = this.bends(between, boxes);
    this.cy.elements().remove();
    this.cy.add([
      ...accounts.map((thing) => ({
        data: { id: thing.id, thing },
        classes: "account",
        pannable: true,
      })),
      ...vpcs.map((thing) => ({
        data: {
          id: thing.id,
          thing,
          parent: thing.account.id,
          label: this.linesOf(thing).join("\n"),
          fill: thing.fill,
          ...cell,
        },
        position: centres.get(thing.id),
        classes: ["vpc", thing.kind, thing.presence, `ends-${Picture.worstAt(thing, links)}`],
        pannable: true,
      })),
      ...links.map((thing) => ({
        data: {
          id: thing.id,
          thing,
          source: thing.ends[0].id,
          target: thing.ends[1].id,
          bend: bends.get(thing) ?? 60,
        },
        classes: [thing.state, thing.isArrow ? "arrow" : "plain"],
      })),
    ]);
    this.label(between, boxes, bends, this.entitle());
    this.fit();
  }

  cellFor(vpcs, accounts) {
    const texts = [...vpcs.flatMap((vpc) => this.linesOf(vpc)), ...accounts.map((a) => Picture.shorten(a.title))];
    const widest = Math.max(80, ...texts.map((text) => this.measure(text, Picture.FONT.size)));
    return { width: Math.ceil(widest) + 16, height: this.showsRegions ? 56 : 40 };
  }

  bends(links, boxes) {
    const [all, taken, bends] = [[...boxes.values()], new Map(), new Map()];
    for (const link of links) {
      // Two links of one pair must not cover each other, whichever way each runs.
      const [from, to] = link.ends;
      const [pair, sign] = from.id < to.id ? [from.id + to.id, 1] : [to.id + from.id, -1];
      const others = taken.get(pair) ?? [];
      const bend = Layout.bendAround(boxes.get(from), boxes.get(to), all, others.map((b) => b * sign));
      taken.set(pair, [...others, bend * sign]);
      bends.set(link, bend);
    }
    return bends;
  }

  // Titles are nodes, since links would be drawn across an account's own label. Gives their boxes.
  entitle() {
    return this.cy.nodes(".account").map((node) => {
      const thing = node.data("thing");
      const label = Picture.shorten(thing.title);
      const size = { width: this.measure(label, Picture.FONT.label) + 6, height: 15 };
      const { x, y } = node.position();
      const position = {
        x: x - (node.outerWidth() - size.width) / 2,
        y: y - (node.outerHeight() + size.height) / 2 - 1,
      };
      const data = { id: `${thing.id}-title`, thing, label, ...size };
      this.cy.add({ data, position, classes: "title", pannable: true });
      return { ...position, ...size };
    });
  }

  // Writes its state on each link that stands out, where that covers no text and no arrowhead.
  label(links, boxes, bends, titles) {
    const pointsOf = (link) => Layout.curve(...link.ends.map((vpc) => boxes.get(vpc)), bends.get(link), 3);
    const arrowheads = links
      .filter((link) => link.isArrow)
      .map((link) => Layout.entrance(pointsOf(link), boxes.get(link.ends[1])));
    const lines = links.map((link) => [link, pointsOf(link)]);
    const covered = [...boxes.values(), ...titles, ...arrowheads];
    for (const link of links.filter(({ state }) => state !== this.looks.usual)) {
      const alike = links.filter(({ state }) => state === link.state);
      if (alike.length > Picture.MOST_LABELS_OF_A_STATE) continue;
      // Next to a hub, nobody could tell whose label it is.
      const [near, far] = link.ends.map((vpc) => vpc.links.length);
      const share = Math.max(near, far) > Picture.HUB ? near / (near + far) : 0.5;
      for (const label of new Set([link.states.join(", "), link.state])) {
        const size = { width: this.measure(label, Picture.FONT.label) + 12, height: 18 };
        // On another link's line, it would seem to be that one's.
        const others = lines.filter(([other]) => other !== link).flatMap(([, points]) => points);
        const spot = Layout.spotFor(size, pointsOf(link), share, covered, others);
        if (!spot) continue;
        covered.push(spot);
        this.cy.add({
          data: { id: `${link.id}-label`, thing: link, label, width: size.width - 4, height: 15 },
          position: { x: spot.x, y: spot.y },
          classes: ["label", link.state],
          pannable: true,
        });
        break;
      }
    }
  }

  // Fades all but these things, the VPCs of these links, and their accounts. Null fades nothing.
  stress(things, chosen) {
    const ends = things?.flatMap((thing) => thing.ends ?? []) ?? [];
    const kept = new Set([...(things ?? []), ...ends].flatMap((thing) => [thing, thing.account]));
    this.cy.batch(() => {
      this.cy.elements().forEach((element) => {
        const thing = element.data("thing");
        element.toggleClass("faded", Boolean(things) && !kept.has(thing));
        element.toggleClass("stressed", kept.has(thing));
        element.toggleClass("chosen", thing === chosen);
      });
    });
  }

  // Moves the view only if what is stressed is out of it, or too small to read.
  reveal() {
    const stressed = this.cy.elements(".stressed").not(".account, .title");
    if (stressed.empty()) return;
    const [box, view] = [stressed.boundingBox(), this.cy.extent()];
    const isInView = box.x1 >= view.x1 && box.x2 <= view.x2 && box.y1 >= view.y1 && box.y2 <= view.y2;
    if (!isInView || this.cy.zoom() < 0.55) this.fit(stressed);
  }

  fit(elements = this.cy.elements()) {
    // The legend may have wrapped since the size was last taken.
    this.cy.resize().fit(elements, 24);
    if (this.cy.zoom() > 1.25) {
      this.cy.zoom(1.25);
      this.cy.center(elements);
    }
  }

  zoomBy(factor) {
    const renderedPosition = { x: this.cy.width() / 2, y: this.cy.height() / 2 };
    this.cy.zoom({ level: this.cy.zoom() * factor, renderedPosition });
  }

  // `handle` gets the thing under the pointer, or undefined.
  on(event, handle) {
    this.cy.on(event, ({ target }) => handle(target.data("thing")));
  }

  measure(text, size) {
    this.ruler.font = `${size === Picture.FONT.label ? "bold " : ""}${size}px ${Picture.FONT.family}`;
    return this.ruler.measureText(text).width;
  }

  // `links` come by rank.
  static worstAt(vpc, links) {
    return links.find((link) => link.ends.includes(vpc)).state;
  }

  // All VPCs have one height: what is amiss takes the place of the range.
  linesOf({ lines, region }) {
    const place = this.showsRegions && region ? [region] : [];
    return [lines[0], ...place, ...lines.slice(region ? 2 : 1).slice(-1)].map(Picture.shorten);
  }

  // Names often differ only at their ends.
  static shorten(text) {
    const letters = [...text.replace(/\s/g, " ")];
    if (letters.length <= Picture.LONGEST_NAME) return letters.join("");
    return [...letters.slice(0, Picture.LONGEST_NAME - 11), "…", ...letters.slice(-10)].join("");
  }

  style() {
    const { looks } = this;
    const { family, size, label } = Picture.FONT;
    const rules = {
      node: { color: looks.text, "font-family": family, "overlay-opacity": 0 },
      "node[label]": {
        label: "data(label)",
        width: "data(width)",
        height: "data(height)",
        "text-valign": "center",
      },
      ".account": {
        shape: "round-rectangle",
        padding: Layout.PADDING,
        "background-color": looks.account.fill,
        "border-color": looks.account.outline,
        "border-width": 1,
      },
      ".vpc": {
        shape: "rectangle",
        "background-color": "data(fill)",
        "border-color": looks.outline,
        "border-width": 1,
        "font-size": size,
        "line-height": 1.15,
        "text-wrap": "wrap",
      },
      ".cluster": { shape: "round-rectangle", "corner-radius": 12 },
      ".vpc.absent, .vpc.unknown, .vpc.outside": { "border-style": "dashed", "border-width": 2 },
      ".title, .label": { shape: "round-rectangle", "font-size": label, "font-weight": "bold" },
      ".title": { color: "#424a53", "background-color": "#fff" },
      ".label": { color: "#fff" },
      edge: {
        "curve-style": "unbundled-bezier",
        "control-point-distances": "data(bend)",
        "control-point-weights": 0.5,
        "edge-distances": "node-position",
        "z-index": 1,
        // Dots tell a link that ends at a VPC from one that passes behind it.
        "source-arrow-shape": "circle",
        "target-arrow-shape": "circle",
        "arrow-scale": 0.6,
        "overlay-opacity": 0,
      },
      "edge.arrow": { "source-arrow-shape": "none", "target-arrow-shape": "triangle", "arrow-scale": 1.4 },
    };
    for (const [state, { colour, width, dashes }] of Object.entries(looks.states)) {
      rules[`.label.${state}`] = { "background-color": colour };
      if (state !== looks.usual) rules[`.ends-${state}`] = { "border-color": colour, "border-width": 2.5 };
      rules[`edge.${state}`] = {
        width: Math.max(1.5, width),
        "line-color": colour,
        "source-arrow-color": colour,
        "target-arrow-color": colour,
        ...(dashes.length && { "line-style": "dashed", "line-dash-pattern": dashes }),
      };
    }
    Object.assign(rules, {
      "edge.blocked-flow": { ...rules["edge.blocked-flow"], "target-arrow-shape": "tee" },
      [`edge.${looks.usual}[bend]`]: { "z-index": 0, "line-opacity": 0.6 },
      "edge.stressed": { "z-index": 2, "line-opacity": 1 },
      "edge.faded": { opacity: 0.1 },
      ".vpc.faded, .label.faded": { opacity: 0.25 },
      ".title.faded": { "text-opacity": 0.3 },
      "edge.chosen": { "underlay-color": "#ffd33d", "underlay-opacity": 0.6, "underlay-padding": 7 },
      ".vpc.chosen, .account.chosen": { "outline-color": "#ffd33d", "outline-width": 5 },
    });
    return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
  }
}
