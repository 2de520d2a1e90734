import { segment } from "../api.js";
import { describeRole } from "../roles.js";
import { h, put } from "../ui/dom.js";
import { badge } from "../ui/feedback.js";
import { button, link } from "../ui/page.js";

const CLUSTER_PAGES = [
  ["/tenants", "Tenants"],
  ["/calls", "Calls"],
  ["/usage", "Usage"],
  ["/policy", "Default policy"],
  ["/audit", "Changes"],
];

export const brand = () =>
  h("div", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 }), "berth");

function mainLinks({ readsEverything, tenants }) {
  const ownTenants = tenants.map((tenant) => [`/tenants/${segment(tenant)}`, tenant]);
  const others = readsEverything ? CLUSTER_PAGES : ownTenants;
  return [link("/", "Overview"), ...others.map(([path, text]) => link(path, text))];
}

function whoIsSignedIn({ actor, actor_name: name, roles }) {
  const lines = roles.map((role) => h("small", {}, describeRole(role)));
  return h("section", { class: "who", "aria-label": "Signed in as" }, h("b", { title: actor }, name || actor), lines);
}

/** The frame around every page. */
export function shellView(status, roles, signOut) {
  const links = mainLinks(roles);
  const version = h("small", {}, `berth ${status.version}`);
  const silence = h("span", { class: "outlet" });
  const footer = h("footer", {}, silence, whoIsSignedIn(status), button("Sign out", signOut), version);
  const sidebar = h("aside", { class: "sidebar" }, brand(), h("nav", { "aria-label": "Main" }, links), footer);
  const main = h("main");

  const isOnTabs = () => main.querySelector(".tabs")?.contains(document.activeElement);
  let leftFromTabs = false;

  /** A page stays on the screen until the next has loaded. Meanwhile nothing can be begun in it. */
  function leave() {
    leftFromTabs = isOnTabs();
    main.inert = true;
  }

  function show(fragment, content) {
    const wasOnTabs = main.inert ? leftFromTabs : isOnTabs();
    main.inert = false;
    put(main, content);
    const current = links.find((each) => `#${fragment || "/"}/`.startsWith(`${each.hash}/`));
    links.forEach((each) => (each.ariaCurrent = each === current ? "page" : null));
    const heading = main.querySelector("h1");
    document.title = `${heading.textContent} · berth`;
    // The focused element has gone, and the keyboard would otherwise start again from the top.
    ((wasOnTabs && main.querySelector(".tabs [aria-current]")) || heading).focus();
  }

  /** Without this, a page of a daemon that has stopped would look as if it were still loading. */
  const showLiveness = (isLive) => put(silence, !isLive && badge("bad", "Not live"));

  return { node: h("div", { class: "shell" }, sidebar, main), leave, show, showLiveness };
}
