// A worker's timer, unlike the page's, keeps its pace while the tab is hidden.
setInterval(() => postMessage(null), 1000 / 30);
