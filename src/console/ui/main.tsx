import { render } from 'preact';
import { App } from './app.js';
import { Auth } from './state/auth.js';
import './styles/base.css';
import './styles/controls.css';
import './styles/shell.css';
import './styles/inbox.css';
import './styles/pause.css';
import './styles/forms.css';
import './styles/runs.css';
import './styles/overview.css';
import './styles/timeline.css';
import './styles/settings.css';
import './styles/audit.css';

const auth = new Auth();
render(<App auth={auth} />, document.getElementById('app') as HTMLElement);
void auth.restore();
