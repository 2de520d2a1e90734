import { segment } from "../api.js";
import { h, put } from "../ui/dom.js";
import { button, link } from "../ui/page.js";

export const brand = () =>
  h("div", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 }), "berth");

/** The frame around every page. */
export function shellView({ tenant, version }, signOut) {
  const links = [link("/", "Overview")];
  if (tenant === null) links.push(link("/tenants", "Tenants"), link("/audit", "Changes"));
  else links.push(link(`/tenants/${segment(tenant)}`, tenant));

  const who = h("small", {}, tenant === null ? "Operator" : `Administrator of ${tenant}`, h("br"), `berth ${version}`);
  const footer = h("footer", {}, who, button("Sign out", signOut));
  const sidebar = h("aside", { class: "sidebar" }, brand(), h("nav", { "aria-label": "Main" }, links), footer);
  const main = h("main");

  function show(fragment, content) {
    const wasOnTabs = main.querySelector(".tabs")?.contains(document.activeElement);
    put(main, content);
    const current = links.findLast((each) => `#${fragment || "/"}`.startsWith(each.hash));
    links.forEach((each) => (each.ariaCurrent = each === current ? "page" : null));
    const heading = main.querySelector("h1");
    document.title = `${heading.textContent} · berth`;
    // The focused element has gone, and the keyboard would otherwise start again from the top.
    ((wasOnTabs && main.querySelector(".tabs [aria-current]")) || heading).focus();
  }

  return { node: h("div", { class: "shell" }, sidebar, main), show };
}
