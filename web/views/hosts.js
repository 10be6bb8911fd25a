// With several hosts, shows the one that the address names, or else the first.
(function () {
  'use strict';

  function showChosen(links) {
    const chosen = links.find(link => link.hash === location.hash) || links[0];

    for (const link of links) {
      link.setAttribute('aria-current', link === chosen);
      document.querySelector(link.hash).hidden = link !== chosen;
    }
  }

  rigprof.views.hosts = list => {
    const links = Array.from(list.querySelectorAll('a'));

    showChosen(links);
    window.addEventListener('hashchange', () => {
      showChosen(links);
      rigprof.startViews();
      window.dispatchEvent(new Event('resize')); // what was hidden has not followed the window's size
    });
  };
})();
