// The stepper page's address. A step replaces the browser's entry and another model adds one, so
// the browser's own Back leads to the model, or the page, that was there before.

class Address {
  constructor(navigate, signal) {
    this.navigate = navigate;
    this.page = location.pathname;
    addEventListener("popstate", () => this.isHere && this.follow(), { signal });
  }

  get isHere() {
    return location.pathname === this.page;
  }

  follow() {
    this.isFollowing = true;
    this.navigate(location.search);
  }

  write({ tab, model, address }) {
    // After a long time offline the server knows only the address that Streamlit saw last.
    const wasForgotten = this.tab && tab !== this.tab;
    this.tab = tab;
    if (wasForgotten) return this.follow();
    if (address === null || !this.isHere) return;
    const isAnother = this.model && model !== this.model && !this.isFollowing;
    [this.model, this.isFollowing] = [model, false];
    if (location.search !== `?${address}`) history[isAnother ? "pushState" : "replaceState"]({}, "", `?${address}`);
  }
}
