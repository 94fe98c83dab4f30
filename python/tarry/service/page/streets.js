// The switch for the base map. Its server learns which area is on the screen, and the view follows
// the tracks, so a server that nobody chose is asked for nothing until the viewer agrees.

import { byId, show } from "./text.js";

export class Streets {
  #status = null;

  constructor(view) {
    this.view = view;
    byId("streets").onclick = byId("show-streets").onclick = () => this.#choose(!view.tileUrl);
    byId("no-streets").onclick = () => this.#choose(false);
  }

  follow(status) {
    this.#status = status;
    const { tiles, tiles_credit: credit, tiles_are_chosen: areChosen } = status, choice = localStorage.getItem(tiles);
    const url = (choice ? choice === "on" : areChosen) ? tiles : "";
    Object.assign(byId("streets"), { hidden: !tiles, ariaPressed: String(Boolean(url)) });
    byId("offer").hidden = Boolean(choice) || areChosen;
    byId("tile-host").textContent = tiles.split("/")[2] ?? "";
    show("credit", url && credit);
    if (url !== this.view.tileUrl) Object.assign(this.view, { tileUrl: url }).onChange();
  }

  #choose(isOn) {
    localStorage.setItem(this.#status.tiles, isOn ? "on" : "off");
    this.follow(this.#status);
  }
}
