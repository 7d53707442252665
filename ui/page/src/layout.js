// Where a topology's nodes go, in a square from 0 to 1.

/**
 * @param {Setup} setup
 * @returns {Point[]}
 */
export function layOut({ nodes, links }) {
  const neighbours = nodes.map(() => /** @type {Set<number>} */ (new Set()));
  for (const link of links) neighbours[link.from]?.add(link.to);
  /** @param {number} node */
  const isSwitch = (node) => nodes[node]?.role === "switch";
  /** @param {number} node */
  const around = (node) => [...(neighbours[node] ?? [])];
  const switches = [...nodes.keys()].filter(isSwitch);
  const hostsOf = (/** @type {number} */ node) =>
    around(node).filter((neighbour) => !isSwitch(neighbour));
  const places = nodes.map(() => ({ x: 0.5, y: 0.5 }));

  const degrees = switches.map((node) => around(node).filter(isSwitch).length);
  const end = switches[degrees.findIndex((degree) => degree < 2)];
  if (
    end !== undefined &&
    degrees.every((degree) => degree <= 2) &&
    switches.every((node) => hostsOf(node).length)
  ) {
    const row = new Set([end]);
    for (const node of row)
      around(node)
        .filter(isSwitch)
        .forEach((neighbour) => row.add(neighbour));
    inRow(
      [...new Set([...row, ...switches])],
      hostsOf,
      (host) => nodes[host]?.role === "sender",
      places,
    );
  } else if (switches.every((node) => hostsOf(node).length)) {
    inRing(switches, hostsOf, places);
  } else {
    inTiers(switches.flatMap(hostsOf), around, places);
  }
  return places;
}

/**
 * Spreads `members` evenly from one point to another, or puts a lone one half way.
 * @param {number[]} members
 * @param {Point} from
 * @param {Point} to
 * @param {Point[]} places
 */
function spread(members, from, to, places) {
  members.forEach((node, index) => {
    const share = members.length > 1 ? index / (members.length - 1) : 0.5;
    places[node] = { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
  });
}

/**
 * Traffic runs from left to right. Senders that join on the way are above, and receivers below.
 * @param {number[]} switches
 * @param {(node: number) => number[]} hostsOf
 * @param {(node: number) => boolean} isSender
 * @param {Point[]} places
 */
function inRow(switches, hostsOf, isSender, places) {
  const gap = 1 / (switches.length + 1);
  spread(switches, { x: gap, y: 0.5 }, { x: 1 - gap, y: 0.5 }, places);
  switches.forEach((node, index) => {
    const [hosts, x] = [hostsOf(node), gap * (index + 1)];
    const isKnown = switches.flatMap(hostsOf).some(isSender);
    const isFirstHalf = (/** @type {number} */ host) => hosts.indexOf(host) < hosts.length / 2;
    const senders = hosts.filter(isKnown ? isSender : isFirstHalf);
    const sides = [senders, hosts.filter((host) => !senders.includes(host))];
    sides.forEach((members, side) => {
      if (index === side * (switches.length - 1)) {
        const reach = Math.min(0.5, 0.17 * members.length);
        // Many hosts stand in an arc, which has more room than a column.
        spread(members, { x: side, y: 0.5 - reach }, { x: side, y: 0.5 + reach }, places);
        members.forEach((host, at) => {
          const angle = (at / (members.length - 1) - 0.5) * Math.PI * 0.9;
          const arc = {
            x: x + (side ? gap : -gap) * Math.cos(angle),
            y: 0.5 + 0.5 * Math.sin(angle),
          };
          if (members.length > 6) places[host] = arc;
        });
      } else {
        const reach = Math.min(gap * 0.75, 0.07 * members.length);
        spread(members, { x: x - reach, y: side }, { x: x + reach, y: side }, places);
      }
    });
  });
}

/**
 * @param {number[]} switches
 * @param {(node: number) => number[]} hostsOf
 * @param {Point[]} places
 */
function inRing(switches, hostsOf, places) {
  const share = (2 * Math.PI) / switches.length;
  /** @type {(angle: number, width: number, height: number) => Point} */
  const at = (angle, width, height) => ({
    x: 0.5 - width * Math.cos(angle),
    y: 0.5 - height * Math.sin(angle),
  });
  switches.forEach((node, index) => {
    const [angle, hosts] = [share * (index + 0.5), hostsOf(node)];
    places[node] = at(angle, 0.27, 0.42);
    hosts.forEach((host, place) => {
      const { x, y } = at(angle + share * ((place + 0.5) / hosts.length - 0.5) * 0.8, 0.7, 0.62);
      places[host] = { x: Math.min(1, Math.max(0, x)), y: Math.min(1, Math.max(0, y)) };
    });
  });
}

/**
 * Hosts at the bottom, and each switch as high as it is far from them.
 * @param {number[]} hosts
 * @param {(node: number) => number[]} around
 * @param {Point[]} places
 */
function inTiers(hosts, around, places) {
  const [tiers, seen] = [/** @type {number[][]} */ ([]), new Set(hosts)];
  for (let tier = hosts; tier.length;) {
    tiers.push(tier);
    tier = [...new Set(tier.flatMap(around))]
      .filter((node) => !seen.has(node))
      .sort((a, b) => a - b);
    tier.forEach((node) => seen.add(node));
  }
  tiers.forEach((tier, height) => {
    const [y, margin] = [1 - height / (tiers.length - 1), height ? 0.5 / tier.length : 0];
    spread(tier, { x: margin, y }, { x: 1 - margin, y }, places);
  });
}
