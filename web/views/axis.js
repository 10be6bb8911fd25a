// The horizontal axis that a host's views share when they are drawn over the same key. A member has an
// `extent` of [first, last], and the methods showRange([from, to], zoomed) and showCursor(x or null).
(function () {
  'use strict';

  class SharedAxis {
    constructor() {
      this.members = [];
      this.extent = [Infinity, -Infinity];
    }

    join(member) {
      this.members.push(member);
      this.extent = [Math.min(this.extent[0], member.extent[0]), Math.max(this.extent[1], member.extent[1])];
      if (this.members.length === 1) queueMicrotask(() => this.reset()); // once the others have joined
    }

    zoom(from, to) {
      const zoomed = from > this.extent[0] || to < this.extent[1];
      for (const member of this.members) member.showRange([from, to], zoomed);
    }

    reset() {
      const [first, last] = this.extent;
      const margin = first === last ? 1 : 0;
      this.zoom(first - margin, last + margin);
    }

    point(x) {
      for (const member of this.members) member.showCursor(x);
    }
  }

  const axes = new Map();

  rigprof.sharedAxis = (node, key) => {
    const name = `${node.closest('article').id} ${key}`;
    if (!axes.has(name)) axes.set(name, new SharedAxis());
    return axes.get(name);
  };
})();
