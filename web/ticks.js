// The marks on a horizontal axis. Long spans of time are marked in minutes and hours.
(function () {
  'use strict';

  const MINUTE = 60;
  const HOUR = 3600;
  const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, ...[1, 2, 3, 6, 12, 24].map(n => n * HOUR)];
  const MOST_TICKS = 100;

  function decimalStep(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return [1, 2, 5, 10].map(factor => factor * power).find(step => step >= least);
  }

  function clockLabel(seconds) {
    const hours = Math.floor(seconds / HOUR);
    const parts = [[hours, 'h'], [Math.floor(seconds / MINUTE) % 60, 'm'], [seconds % MINUTE, 's']];
    return parts.filter(([count]) => count > 0).map(part => part.join('')).join(' ') || '0';
  }

  // Gives a ticker in the form that dygraphs takes.
  rigprof.ticker = unit => (from, to, pixels, option) => {
    const least = (to - from) * option('pixelsPerLabel') / pixels;
    const clockStep = unit === '_s' && from >= -least && least > 10 && CLOCK_STEPS.find(s => s >= least);
    const step = clockStep || decimalStep(unit === 'id' ? Math.max(least, 1) : least);
    const ticks = [];

    for (let n = Math.ceil(from / step); n * step <= to && ticks.length < MOST_TICKS; n++) {
      const v = n * step + 0; // never -0
      ticks.push({ v, label: clockStep ? clockLabel(v) : rigprof.formatNumber(v, unit, 9) });
    }
    return ticks;
  };
})();
