// Where things go. Accounts are packed like bricks and their VPCs sit in a grid, so nothing can
// overlap; annealing then brings linked things close. Force layouts leave a fleet of this shape
// too spread out to read. The random numbers are seeded: equal input gives an equal picture.
"use strict";

const Layout = (() => {
  const ASPECT = 1.6;
  const TITLE = 20;
  const PADDING = 8;

  function seeded() {
    let state = 1;
    return () => (state = (state * 48271) % 2147483647) / 2147483647;
  }

  const distance = (a, b) => Math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2);

  function swap(list, a, b) {
    [list[a], list[b]] = [list[b], list[a]];
  }

  // `step` changes something at random, and gives the rise in cost and a way to undo it.
  function anneal(steps, heat, random, step) {
    for (let done = 0; done < steps; done++) {
      const { rise, undo } = step();
      if (rise > -heat * 0.01 ** (done / steps) * Math.log(random())) undo();
    }
  }

  class Wall {
    constructor(groups, cell, gap) {
      const count = groups.flat().length;
      this.cell = cell;
      this.gap = gap;
      this.pitch = { x: cell.width + gap.x, y: cell.height + gap.inner };
      this.bricks = groups.map((members) => ({ members, span: this.squareSpan(members.length) }));
      const area = this.bricks.reduce((sum, b) => sum + b.span * this.heightOf(b), 0) * this.pitch.x;
      const fitting = Math.round(Math.sqrt(area * 1.1 * ASPECT) / this.pitch.x);
      this.columns = Math.max(Math.min(2, count), fitting, ...this.bricks.map((b) => b.span));
      this.aim = (area * 1.1) / (this.columns * this.pitch.x);
      // Blanks let a small brick come to rest in the middle of large ones.
      const blanks = Array.from({ length: Math.min(12, count >> 2) }, () => ({ members: [], span: 1 }));
      this.order = [...this.bricks, ...blanks];
    }

    squareSpan(count) {
      return Math.max(1, Math.round(Math.sqrt((count * ASPECT * this.pitch.y) / this.pitch.x)));
    }

    heightOf({ members, span }) {
      const rows = Math.max(1, Math.ceil(members.length / span));
      return rows * this.pitch.y - this.gap.inner + 2 * PADDING + TITLE + this.gap.y;
    }

    // Each brick in turn goes as high as it can. Gives the height of the whole.
    pack() {
      const filled = new Array(this.columns).fill(0);
      let bottom = 0;
      for (const brick of this.order) {
        let [first, top] = [0, Infinity];
        for (let column = 0; column + brick.span <= this.columns; column++) {
          let level = 0;
          for (let n = 0; n < brick.span; n++) level = Math.max(level, filled[column + n]);
          if (level < top) [first, top] = [column, level];
        }
        const height = this.heightOf(brick);
        filled.fill(top + height, first, first + brick.span);
        brick.left = first * this.pitch.x;
        brick.top = top;
        brick.x = brick.left + (brick.span * this.pitch.x) / 2;
        brick.y = top + height / 2;
        if (brick.members.length) bottom = Math.max(bottom, top + height);
      }
      return bottom;
    }

    settle(pairs, random) {
      const brickOf = new Map(this.bricks.flatMap((b) => b.members.map((key) => [key, b])));
      const ties = pairs.map((pair) => pair.map((key) => brickOf.get(key)));
      const cost = () => {
        const excess = Math.max(0, this.pack() - this.aim);
        const length = ties.reduce((sum, [a, b]) => sum + distance(a, b), 0);
        // A tall, thin brick has a near centre and far members.
        const spread = this.bricks.reduce((sum, brick) => {
          const diagonal = Math.hypot(brick.span * this.pitch.x, this.heightOf(brick));
          return sum + (brick.members.length * diagonal) / 4;
        }, 0);
        return length + spread + (excess * pairs.length) / 2;
      };
      let current = cost();
      const steps = Math.min(400 * this.order.length, 3e6 / this.order.length);
      anneal(steps, 2 * this.pitch.x, random, () => {
        const [before, restore] = [current, this.disturb(random)];
        current = cost();
        const undo = () => {
          restore();
          current = before;
        };
        return { rise: current - before, undo };
      });
      this.pack();
    }

    disturb(random) {
      const [a, b] = [random(), random()].map((r) => Math.floor(r * this.order.length));
      const brick = this.order[a];
      const { span, members } = brick;
      if (members.length > 1 && random() < 0.3) {
        brick.span = 1 + Math.floor(random() * Math.min(members.length, this.columns));
        return () => (brick.span = span);
      }
      swap(this.order, a, b);
      return () => swap(this.order, a, b);
    }

    seats(brick) {
      const count = Math.ceil(brick.members.length / brick.span) * brick.span;
      return Array.from({ length: count }, (_, n) => ({
        x: brick.left + (n % brick.span) * this.pitch.x,
        y: brick.top + Math.floor(n / brick.span) * this.pitch.y,
        key: brick.members[n],
      }));
    }
  }

  // Moves VPCs within their accounts, towards their peers.
  function seatPeers(rooms, pairs, heat, random) {
    const seatOf = new Map(rooms.flat().flatMap((seat) => (seat.key ? [[seat.key, seat]] : [])));
    const peers = new Map([...seatOf.keys()].map((key) => [key, []]));
    for (const [a, b] of pairs) {
      peers.get(a).push(b);
      peers.get(b).push(a);
    }
    const reach = (seat) =>
      (peers.get(seat.key) ?? []).reduce((sum, key) => sum + distance(seat, seatOf.get(key)), 0);
    const exchange = (a, b) => {
      [a.key, b.key] = [b.key, a.key];
      for (const seat of [a, b]) if (seat.key) seatOf.set(seat.key, seat);
    };
    const pick = (list) => list[Math.floor(random() * list.length)];
    const choices = rooms.filter((room) => room.length > 1).flatMap((room) => room.map(() => room));
    anneal(Math.min(2e5, 600 * choices.length), heat, random, () => {
      const room = pick(choices);
      const [a, b] = [pick(room), pick(room)];
      const before = reach(a) + reach(b);
      exchange(a, b);
      return { rise: reach(a) + reach(b) - before, undo: () => exchange(a, b) };
    });
    return new Map([...seatOf].map(([key, { x, y }]) => [key, { x, y }]));
  }

  // `groups` are lists of keys, and `pairs` link two keys. Gives each key's centre.
  function place(groups, pairs, cell) {
    if (!groups.length) return new Map();
    // A small fleet has room to spare for the labels of its links.
    const isSmall = groups.flat().length <= 45;
    const gap = isSmall ? { x: 130, y: 50, inner: 40 } : { x: 52, y: 16, inner: 20 };
    const [wall, random] = [new Wall(groups, cell, gap), seeded()];
    wall.settle(pairs, random);
    return seatPeers(wall.bricks.map((b) => wall.seats(b)), pairs, wall.pitch.x / 2, random);
  }

  const touches = (a, b) =>
    Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;

  // Points along a link whose control point lies `bend` beside its middle.
  function curve(from, to, bend, step) {
    const length = distance(from, to);
    const side = { x: (from.y - to.y) / length, y: (to.x - from.x) / length };
    const count = Math.min(600 / step, Math.ceil(length / step));
    return Array.from({ length: count + 1 }, (_, n) => {
      const t = n / count;
      const off = 2 * t * (1 - t) * bend;
      const [x, y] = ["x", "y"].map((axis) => from[axis] + t * (to[axis] - from[axis]) + off * side[axis]);
      return { x, y, width: 10, height: 10 };
    });
  }

  // The slightest bend with the fewest VPCs in its way: a link that runs behind one seems to end there.
  function bendAround(from, to, boxes, taken) {
    const hull = {
      x: (from.x + to.x) / 2,
      y: (from.y + to.y) / 2,
      width: Math.abs(from.x - to.x) + 200,
      height: Math.abs(from.y - to.y) + 200,
    };
    const near = boxes.filter((box) => box !== from && box !== to && touches(box, hull));
    const bends = [0, 35, -35, 70, -70, 105, -105, 150, -150, 200, -200].filter(
      (bend) => !taken.includes(bend),
    );
    const costs = bends.map((bend) => {
      const points = curve(from, to, bend, 12);
      const hit = near.filter((box) => points.some((point) => touches(point, box)));
      return hit.length + Math.abs(bend) / 220;
    });
    return bends[costs.indexOf(Math.min(...costs))] ?? 0;
  }

  // The room that an arrowhead takes where a link enters a box.
  function entrance(points, box) {
    return { ...points.findLast((point) => !touches(point, box)), width: 26, height: 26 };
  }

  // A place near this share of a link's length where a label covers none of `boxes`.
  function spotFor(size, points, share, boxes, strangers) {
    const spots = points
      .map((point, n) => ({ ...point, ...size, away: Math.abs(n / (points.length - 1) - share) }))
      .filter(({ away }) => away < 0.45)
      .sort((a, b) => a.away - b.away);
    const isFree = (spot) => !boxes.some((box) => touches(spot, box));
    const isAlone = ({ x, y }) =>
      !strangers.some((point) => Math.abs(point.x - x) < size.width / 2 && Math.abs(point.y - y) < size.height / 2);
    return spots.find((spot) => isFree(spot) && isAlone(spot)) ?? spots.find(isFree);
  }

  return { PADDING, place, curve, bendAround, entrance, spotFor };
})();
