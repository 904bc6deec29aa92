// Keeps the session's key, and takes the used link out of the tab's history.
localStorage.setItem("executord-key", document.currentScript.dataset.key);
location.replace("./");
